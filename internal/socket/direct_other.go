//go:build !linux || race

package socket

import "net"

// Direct returns c. Only Linux has stable system calls. The race detector learns from
// the usual ones that a write comes before its read, and would otherwise see races.
func Direct(c net.Conn) net.Conn { return c }
