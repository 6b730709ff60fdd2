//go:build unix

// Package faulttest breaks the built binary, its database and the network between them, under load. One checker
// then holds what the agents were told against what is stored. See docs/faults.md.
package faulttest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/testkit/pgtest"
)

// product is the path of the guardian binary, built from this checkout.
var product string

func TestMain(m *testing.M) {
	// The tests mostly wait for timeouts, so more of them run at once than there are
	// processors. The -parallel flag still overrides this.
	if err := flag.Set("test.parallel", fmt.Sprint(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	defer pgtest.Cleanup()
	dir, err := os.MkdirTemp("", "guardian-faults-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if product, err = build(dir); err != nil {
		panic(err)
	}
	m.Run()
}

func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "guardian")
	// Linking is much quicker without debugging information. A panic still shows its stack.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path)
	cmd.Args = append(append(cmd.Args, flags...), "../../../cmd/guardian")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building guardian: %w\n%s", err, out)
	}
	return path, nil
}

// await waits for something that must come. Its patience is no promise of speed, but allows for a busy machine.
func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}
