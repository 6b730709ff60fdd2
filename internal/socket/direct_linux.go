//go:build !race

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Direct returns a connection that behaves as c does. It still waits in Go's poller,
// so deadlines and Close work as ever.
func Direct(c net.Conn) net.Conn {
	socket, ok := c.(syscall.Conn)
	if !ok {
		return c
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return c
	}
	return &conn{c, newWay("read", syscall.SYS_READ, raw.Read), newWay("write", syscall.SYS_WRITE, raw.Write)}
}

type conn struct {
	net.Conn
	in, out *way
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.Lock()
	defer c.in.Unlock()
	n, err := c.in.move(p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, c.describe(c.in, err)
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.out.Lock()
	defer c.out.Unlock()
	for written < len(p) {
		n, err := c.out.move(p[written:])
		if err != nil {
			return written, c.describe(c.out, err)
		}
		written += n
	}
	return written, nil
}

// describe returns the error that package net would.
func (c *conn) describe(w *way, err error) error {
	if err == nil {
		return nil
	}
	if polling, ok := errors.AsType[*net.OpError](err); ok {
		err = polling.Err
	}
	return &net.OpError{Op: w.name, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// A way is one direction of a connection.
type way struct {
	name string
	poll func(try func(fd uintptr) (done bool)) error
	try  func(fd uintptr) (done bool) // made once, as each closure is allocated

	sync.Mutex // guards the call under way
	data       []byte
	moved      uintptr
	errno      syscall.Errno
}

func newWay(name string, call uintptr, poll func(func(uintptr) bool) error) *way {
	w := &way{name: name, poll: poll}
	w.try = func(fd uintptr) bool {
		for w.errno = syscall.EINTR; w.errno == syscall.EINTR; {
			w.moved, _, w.errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&w.data[0])), uintptr(len(w.data)))
		}
		return w.errno != syscall.EAGAIN
	}
	return w
}

// move reads or writes some of data, which is not empty.
func (w *way) move(data []byte) (int, error) {
	w.data = data
	err := w.poll(w.try)
	w.data = nil
	keepMonitorAwake()
	switch {
	case err != nil:
		return 0, err
	case w.errno != 0:
		return 0, os.NewSyscallError(w.name, w.errno)
	}
	return int(w.moved), nil
}

// monitorDue is set while a timer stands that Go's monitor will wake for.
var monitorDue atomic.Bool

// keepMonitorAwake lets a slow step be preempted. That is the monitor's job, and once
// it has found the process idle, it sleeps until the next timer or announced call.
func keepMonitorAwake() {
	if !monitorDue.Load() && monitorDue.CompareAndSwap(false, true) {
		time.AfterFunc(10*time.Millisecond, func() { monitorDue.Store(false) })
		_, _, _ = syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
	}
}
