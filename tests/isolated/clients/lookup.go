// Prints what Go's own resolver finds for each argument, as lines of `argument result`: a name's addresses, an
// address's names, or the SRV targets of a name that starts with an underscore.
package main

import (
	"fmt"
	"net"
	"os"
	"strings"
)

func lookUp(question string) (results []string) {
	switch {
	case net.ParseIP(question) != nil:
		results, _ = net.LookupAddr(question)
	case strings.HasPrefix(question, "_"):
		_, records, _ := net.LookupSRV("", "", question)
		for _, record := range records {
			results = append(results, record.Target)
		}
	default:
		results, _ = net.LookupHost(question)
	}
	return results
}

func main() {
	for _, question := range os.Args[1:] {
		for _, result := range lookUp(question) {
			fmt.Println(question, result)
		}
	}
}
