//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// BenchmarkAMillionRecords runs the audit verbs on a large log. It takes minutes
// and 4 GB of disk; run it with -benchtime 1x.
func BenchmarkAMillionRecords(b *testing.B) {
	for _, kind := range []struct {
		store    string
		sessions int
	}{{"sqlite", 10_000}, {"sqlite", 1_000_000}, {"postgres", 10_000}} {
		b.Run(fmt.Sprint(kind.store, "-", kind.sessions, "-sessions"), func(b *testing.B) {
			at := guardiantest.SQLite(b)
			if kind.store == "postgres" {
				at.URL = pgtest.URL(b)
			}
			fill(b, at, kind.sessions, 1_000_000/kind.sessions)
			m := newMachine(b, at)
			measure := func(name string, args ...string) {
				b.Run(name, func(b *testing.B) {
					out, err := os.Create(filepath.Join(m.home, name))
					if err != nil {
						b.Fatal(err)
					}
					defer out.Close()
					cmd := m.command(append([]string{"audit"}, args...)...)
					cmd.Stdout, cmd.Stderr = out, b.Output()
					if err := cmd.Run(); err != nil {
						b.Fatal(err)
					}
					b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
					b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MB")
				})
			}
			measure("checkpoint", "checkpoint")
			measure("export", "export")
			measure("verify-export", "verify", "--complete", "--checkpoint", "checkpoint", "--file", "export")
			measure("verify-store", "verify", "--complete", "--checkpoint", "checkpoint")
		})
	}
}

// fill appends copies of a real record of a tool call, with its payload.
func fill(b *testing.B, at store.Location, sessions, each int) {
	g := guardiantest.Start(b, at, "builtin:default")
	if _, err := g.PublicKeys(); err != nil {
		b.Fatal(err)
	}
	s := g.Open()
	model := g.Receipt(s.Call("Bash", `{"command": "go test ./internal/... > /tmp/test.log"}`).Want(acs.Allow))
	parts := g.Records(s)[1].Parts
	var writers errgroup.Group
	writers.SetLimit(256)
	for range sessions {
		writers.Go(func() error {
			head, receipt := auditchain.Head{SessionID: uuid.NewString()}, *model
			for range each {
				receipt.RequestID = uuid.Must(uuid.NewV7()).String()
				record, err := head.Append(receipt, parts)
				if err == nil {
					err = g.Store.Append(b.Context(), record)
				}
				if head = head.Advance(record); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		b.Fatal(err)
	}
}
