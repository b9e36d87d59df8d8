// Prints the fields of the ID in the argument, and then a new ID with worker ID 1000.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/bwmarrin/snowflake"
)

func main() {
	snowflake.Epoch = 1288834974657
	node, err := snowflake.NewNode(1000)
	if err != nil {
		log.Fatal(err)
	}
	read, err := snowflake.ParseString(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(read.Time(), read.Node(), read.Step())
	fmt.Println(node.Generate())
}
