//go:build !linux || race

package socket

import "net"

// Direct returns c. Only Linux has stable system calls, and the race detector must see them.
func Direct(c net.Conn) net.Conn { return c }
