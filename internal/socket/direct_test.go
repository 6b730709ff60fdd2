package socket_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/guardian/guardian/internal/socket"
)

func pair() (near, far net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		return nil, nil, nil, err
	}
	return socket.Direct(near), socket.Direct(far), func() { _, _ = near.Close(), far.Close() }, nil
}

func TestItIsAConn(t *testing.T) { nettest.TestConn(t, pair) }

func TestALongWriteArrivesWhole(t *testing.T) {
	near, far, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	sent := make([]byte, 32<<20) // more than the kernel takes at once
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		_ = near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	near, far, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	want := func(err error, op string, causes ...error) {
		t.Helper()
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != op || !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
			t.Errorf("got %v, want %s: %v", err, op, causes)
		}
	}
	_ = near.SetReadDeadline(time.Now())
	_, err = near.Read(make([]byte, 1))
	want(err, "read", os.ErrDeadlineExceeded)

	_ = far.Close()
	_, err = far.Read(make([]byte, 1))
	want(err, "read", net.ErrClosed)
	for err = nil; err == nil; {
		_, err = near.Write([]byte("anyone?"))
	}
	want(err, "write", syscall.EPIPE, syscall.ECONNRESET)
}

// With one processor and no timers, a loop that a message starts ends only if the
// monitor is awake to preempt it. Otherwise the child hangs for a minute.
func TestWorkThatAMessageStartsIsPreempted(t *testing.T) {
	if os.Getenv("SOCKET_TEST_CHILD") != "" {
		runtime.GOMAXPROCS(1)
		conn, err := net.Dial("tcp", os.Getenv("SOCKET_TEST_CHILD"))
		if err != nil {
			t.Fatal(err)
		}
		var preempted atomic.Bool
		_, _ = socket.Direct(conn).Read(make([]byte, 1))
		go preempted.Store(true)
		for !preempted.Load() { //nolint:revive // it must not yield
		}
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			time.Sleep(200 * time.Millisecond) // for the monitor to fall asleep
			_, _ = conn.Write([]byte{1})
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "SOCKET_TEST_CHILD="+listener.Addr().String())
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
