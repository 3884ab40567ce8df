package messaging

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ParseAddresses reads a list of host:port with commas between.
func ParseAddresses(text string) (addresses []string, err error) {
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		host, port, _ := net.SplitHostPort(address) // an error leaves both empty
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return nil, fmt.Errorf("%q is not host:port", address)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}
