"""Prints the fields of the ID in the argument, and then a new ID with worker ID 1000."""

import sys

from snowflake import Snowflake, SnowflakeGenerator

EPOCH = 1288834974657
generator = SnowflakeGenerator(1000, epoch=EPOCH)
read = Snowflake.parse(int(sys.argv[1]), EPOCH)

print(read.milliseconds, read.instance, read.seq)
print(next(generator))
