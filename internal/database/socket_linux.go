package database

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// watchSending closes a connection whose peer has stopped acknowledging data. Keep-alive rests while data is on its
// way, and the kernel would try for a quarter of an hour. TCP_USER_TIMEOUT would also end a connection to a server that
// is alive but reads nothing while it waits for a lock.
func watchSending(conn *net.TCPConn, silence time.Duration) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return
	}
	var look func()
	look = func() {
		var info *unix.TCPInfo
		var infoErr error
		closed := raw.Control(func(fd uintptr) { info, infoErr = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
		switch {
		case closed != nil || infoErr != nil:
		case max(info.Retransmits, info.Probes) > 1 && time.Duration(info.Last_ack_recv)*time.Millisecond > silence:
			_ = conn.Close() // Its reader or writer reports the loss.
		default:
			time.AfterFunc(silence/4, look)
		}
	}
	time.AfterFunc(silence, look)
}
