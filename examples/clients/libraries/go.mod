module ids

go 1.25.0

require github.com/bwmarrin/snowflake v0.3.0
