//go:build !linux

package database

import (
	"net"
	"time"
)

// watchSending leaves data that is not acknowledged to the system's own limit.
func watchSending(*net.TCPConn, time.Duration) {}
