//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestLimitsAreSettingsAndAreCounted(t *testing.T) {
	t.Parallel()
	p := newMachine(t, guardiantest.SQLite(t)).serve(
		"--admin-listen", "127.0.0.1:0", "--max-connections", "16", "--max-key-rate", "1", "--max-memory", "1GiB")
	for range 20 {
		silent, err := dial(p.url)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = silent.Close() })
	}
	s := p.session().Open()
	for tries := 0; s.Call("read", "{}").Decision != acs.Deny; tries++ {
		if tries == 100 {
			t.Fatal("the rate is not limited")
		}
	}
	page := scrape(t, p)
	for _, want := range []string{
		`guardian_overloads_total{limit="max-key-rate"} 1`,
		`guardian_connections_evicted_total{listener="listen"} `,
		`go_gc_gomemlimit_bytes 1.023410176e+09`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(page, `evicted_total{listener="listen"} 0`) {
		t.Error("no connection was evicted")
	}
}

func dial(address string) (net.Conn, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return net.DialTimeout("tcp", u.Host, time.Second)
}

// A flood is what many clients do at once, each again and again.
type flood struct {
	name              string
	clients, sessions int
	// Either they send whole messages and read the answers,
	message func(*guardiantest.Session) []byte
	// or they write this, and then only drip.
	stall string
}

func floods() []flood {
	call := func(tool, argument string, value acs.Value) func(*guardiantest.Session) []byte {
		payload, _ := acs.Marshal(acs.ToolCall(tool, map[string]any{argument: value})) // it is all JSON
		return func(s *guardiantest.Session) []byte {
			return s.Sign(guardiantest.Set(s.Envelope(acs.ToolCallRequest.Method(), "{}"), payload, "params", "payload")).Bytes()
		}
	}
	text := func(size int) acs.Value { return acs.Quote(strings.Repeat("some text ", size/10)) }
	small := call("Bash", "command", acs.Quote("ls -l"))
	batch := func(s *guardiantest.Session) []byte {
		return fmt.Appendf(nil, "[%s%s]", bytes.Repeat(append(small(s), ','), 99), small(s))
	}
	post := func(length int, body string) string {
		return fmt.Sprintf("POST /acs HTTP/1.1\r\nHost: guardian\r\nContent-Length: %d\r\n\r\n%s", length, body)
	}
	var headers strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&headers, "%x:\r\n", i)
	}
	const nearly4MiB = 4<<20 - 2<<10
	oversize := make([]byte, 5<<20)
	return []flood{
		{name: "none"},
		{name: "256 sessions", clients: 256, sessions: 256, message: small},
		{name: "3000 connections", clients: 3000, sessions: 1000, message: small},
		{name: "one session", clients: 2000, sessions: 1, message: small},
		{name: "batches", clients: 1000, sessions: 256, message: batch},
		{name: "63 KiB", clients: 2000, sessions: 256, message: call("read", "text", text(63<<10))},
		{name: "shell lines", clients: 500, sessions: 256, message: call("Bash", "command", acs.Quote(strings.Repeat("a;", 30<<10)))},
		{name: "slow rule", clients: 500, sessions: 500, message: call("sum", "n", guardiantest.JSON(`[`+strings.Repeat("0,", 300)+`0]`))},
		{name: "4 MiB of text", clients: 64, sessions: 64, message: call("read", "text", text(nearly4MiB))},
		{name: "4 MiB of values", clients: 32, sessions: 32, message: call("read", "list", guardiantest.JSON(`[`+strings.Repeat(`"a",`, nearly4MiB/4)+`0]`))},
		{name: "oversize", clients: 64, sessions: 1, message: func(*guardiantest.Session) []byte { return oversize }},
		{name: "silent", clients: 4000},
		{name: "slow headers", clients: 3000, stall: "POST /acs HTTP/1.1\r\n" + headers.String()},
		{name: "slow bodies", clients: 3000, stall: post(nearly4MiB, strings.Repeat(" ", 100<<10))},
		{name: "unread answers", clients: 2000, stall: strings.Repeat(post(201, "["+strings.Repeat("0,", 99)+"0]"), 400)},
	}
}

// slowRule runs out of time on a list of a few hundred numbers.
const slowRule = `{policy: slow, default: allow, rules: [
  {id: sum, tools: [sum], when: "args.n.all(a, args.n.all(b, args.n.all(c, a + b + c == 0)))", decision: deny}]}`

// BenchmarkFlood floods a Guardian that has the default limits, while another key
// sends a step every 10 ms, each tenth on a new connection. It reports how those
// fared, what share of the flood was turned away, and the server's peak resident
// memory. Run it with -benchtime 5s.
func BenchmarkFlood(b *testing.B) {
	for _, f := range floods() {
		b.Run(f.name, func(b *testing.B) {
			m := newMachine(b, store.Location{Dir: b.TempDir(), URL: pgtest.URL(b)})
			const otherSecret = "another secret, long enough to be taken too"
			add := m.command("keys", "import", "other")
			add.Stdin = strings.NewReader(otherSecret)
			if out, err := add.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			if err := os.WriteFile(filepath.Join(m.home, "slow.yaml"), []byte(slowRule), 0o600); err != nil {
				b.Fatal(err)
			}
			p := m.serve("--policy", "builtin:default", "--policy", "slow.yaml")
			key, _ := acs.NewHMACKey("other", []byte(otherSecret)) // both are valid
			connections := new(http.Transport)
			other, err := (&acs.Client{URL: p.url, Key: key, AgentID: "other", Transport: connections}).Open(b.Context(), "", acs.ClientHello{})
			if err != nil {
				b.Fatal(err)
			}

			stop := f.start(b, p)
			var took []time.Duration
			failed := 0
			for b.Loop() {
				if time.Sleep(10 * time.Millisecond); len(took)%10 == 9 {
					connections.CloseIdleConnections()
				}
				start := time.Now()
				if result, err := other.Step(b.Context(), acs.ToolCallRequest, acs.ToolCall("Bash", map[string]any{"command": "ls"})); result.Decision != acs.Allow {
					b.Log(result.ReasonCodes, err)
					failed++
				}
				took = append(took, time.Since(start))
			}
			b.ReportMetric(100*stop(), "%-refused")
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "other-p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "other-p99-ms")
			b.ReportMetric(float64(failed), "other-failed")
			b.ReportMetric(p.peakMB(), "peak-MB")
		})
	}
}

// start begins the flood. Stopping it gives the share of messages that were refused.
func (f flood) start(b *testing.B, p *process) (stop func() float64) {
	var sessions []*guardiantest.Session
	for range f.sessions {
		sessions = append(sessions, p.session())
	}
	var opening sync.WaitGroup
	for some := range slices.Chunk(sessions, 50) {
		opening.Go(func() {
			for _, s := range some {
				s.Open()
			}
		})
	}
	opening.Wait()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: f.clients}}
	var clients sync.WaitGroup
	var sent, refused atomic.Int64
	signing := make(chan struct{}, 1) // or the flood would delay the other key's client, which is in this process
	for i := range f.clients {
		clients.Go(func() {
			for ctx.Err() == nil {
				if f.message == nil {
					drip(ctx, p.url, f.stall)
					continue
				}
				signing <- struct{}{}
				var message []byte
				if ctx.Err() == nil {
					message = f.message(sessions[i%f.sessions])
				}
				<-signing
				if served := isServed(ctx, client, p.url, message); ctx.Err() == nil {
					if sent.Add(1); !served {
						refused.Add(1)
					}
				}
			}
		})
	}
	return func() float64 {
		cancel()
		clients.Wait()
		client.CloseIdleConnections()
		return float64(refused.Load()) / float64(max(1, sent.Load()))
	}
}

func isServed(ctx context.Context, client *http.Client, address string, message []byte) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(message)) // serve gave the address
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // a cut answer counts as refused
	return bytes.Contains(answer, []byte(`"chain_hash"`))
}

// drip writes start, if there is any, and then a byte a second. It never reads
// an answer, and returns when the server has hung up.
func drip(ctx context.Context, address, start string) {
	conn, err := dial(address)
	if err != nil {
		time.Sleep(100 * time.Millisecond)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if start == "" {
		_, _ = conn.Read(make([]byte, 1))
		return
	}
	_ = conn.(*net.TCPConn).SetReadBuffer(4 << 10)
	for _, err = io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, "x") {
		time.Sleep(time.Second)
	}
}

// peakMB returns the most resident memory that p has had, or 0 off Linux.
func (p *process) peakMB() (mb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(after, &mb)
	return mb * 1024 / 1e6
}
