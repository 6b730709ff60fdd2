//go:build unix

package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/pkg/acs"
)

const agents, sessions = 12, 8

// everyTool has a tool for each way in which a call is committed; see testdata/policy.yaml.
var everyTool = []string{"note", "erase", "spend", "pay", "refund"}

// A load is agents that share sessions, and send each call to any replica in service. They race for the same
// budgets, idempotency keys and approvals throughout, and keep all that they are told.
type load struct {
	*cluster
	tools     []string
	key       *acs.Key
	token     string
	transport *http.Transport
	hello     acs.ServerHello
	stop      func() // waits for the answers that are due

	spends, pays atomic.Int64

	mu    sync.Mutex
	calls []call
}

// A call is a request and what came of it.
type call struct {
	session, id string
	tool        string
	subject     string // the account, the order, or the text of a note

	to      *replica
	sent    time.Time
	took    time.Duration
	result  acs.Result
	err     error // no signed answer came within the negotiated timeout
	excused bool  // the test killed or froze the replica meanwhile
}

func (c call) unrecorded() bool { return slices.Contains(c.result.ReasonCodes, "not_recorded") }
func (c call) decided() bool    { return c.err == nil && !c.unrecorded() }

func startLoad(c *cluster, tools ...string) *load {
	l := &load{cluster: c, tools: tools, transport: &http.Transport{MaxIdleConnsPerHost: agents}}
	l.key, _ = acs.NewHMACKey(keyID, []byte(secret)) // both are valid
	l.token = c.run("tokens", "add", "ann", "--role", "approver")
	client := l.client(c.replicas[0].serving.Load())
	for i := range sessions {
		session, err := client.Open(c.t.Context(), fmt.Sprint("s", i), acs.ClientHello{})
		if err != nil {
			c.t.Fatal(err)
		}
		l.hello = session.Hello
	}
	l.resume()
	l.awaitService()
	return l
}

// resume sets the agents to work until stop.
func (l *load) resume() {
	ctx, cancel := context.WithCancel(l.t.Context())
	var all sync.WaitGroup
	for range agents {
		all.Go(func() {
			// The pause keeps one replica from starving another of a session.
			for ; ctx.Err() == nil; time.Sleep(rand.N(20 * time.Millisecond)) {
				l.send(pick(l.replicas), l.newCall(pick(l.tools)))
			}
		})
	}
	l.stop = func() {
		cancel()
		all.Wait()
		l.transport.CloseIdleConnections()
	}
	l.t.Cleanup(l.stop)
}

func pick[T any](from []T) T { return from[rand.N(len(from))] }

func (l *load) client(at *addresses) *acs.Client {
	return &acs.Client{URL: at.ACS, Key: l.key, AgentID: "agent", Transport: l.transport}
}

func (l *load) newCall(tool string) call {
	c := call{session: fmt.Sprint("s", rand.N(sessions)), id: uuid.NewString(), tool: tool}
	switch tool {
	case "spend":
		c.subject = fmt.Sprint(l.spends.Add(1) / (2 * perAccount))
	case "pay":
		c.subject = fmt.Sprint(l.pays.Add(1) / 3)
	case "note":
		if rand.N(50) == 0 {
			c.subject = longText
		}
	}
	return c
}

// longText takes many packets and many pages.
var longText = strings.Repeat("long ", 20<<10)

// send makes a call, unless the replica is out of service. An ask is approved, for whoever sends that call next.
func (l *load) send(to *replica, c call) call {
	at := to.serving.Load()
	if at == nil {
		return c
	}
	session := l.client(at).Resume(c.session)
	session.Hello = l.hello
	c.to, c.sent = to, time.Now()
	c.result, c.err = session.Send(context.Background(), acs.Message{
		Method: acs.ToolCallRequest.Method(), RequestID: c.id,
		Payload: acs.ToolCall(c.tool, map[string]any{"subject": c.subject}),
	})
	c.took, c.excused = time.Since(c.sent), to.serving.Load() != at
	l.mu.Lock()
	l.calls = append(l.calls, c)
	l.mu.Unlock()

	if c.result.Decision == acs.Ask {
		approver := admin.Client{URL: at.Admin, Token: l.token, Transport: l.transport}
		path := "approvals/" + c.result.PolicyData.Get("approval", "id").Text() + "/approve"
		// It may fail, because another agent or a fault may come first.
		_ = approver.Do(context.Background(), path, struct{}{}, new(struct{}))
	}
	return c
}

// since returns the finished calls that were sent after a time.
func (l *load) since(start time.Time) []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	// They are in the order of their ends.
	first := len(l.calls)
	for first > 0 && l.calls[first-1].sent.Add(l.calls[first-1].took).After(start) {
		first--
	}
	return slices.DeleteFunc(slices.Clone(l.calls[first:]), func(c call) bool { return c.sent.Before(start) })
}

// awaitService waits until each replica in service has decided a new call of each tool and in each session. Only
// erase, which the policy denies, counts without being allowed.
func (l *load) awaitService() {
	l.t.Helper()
	start := time.Now()
	for _, r := range l.replicas {
		await(l.t, r.name+" to serve every tool and session", func() bool {
			served := map[string]bool{}
			for _, c := range l.since(start) {
				if c.to == r && c.decided() && (c.result.Decision == acs.Allow || c.tool == "erase") {
					served[c.tool], served[c.session] = true, true
				}
			}
			return len(served) == len(l.tools)+sessions || r.serving.Load() == nil
		})
	}
}

// awaitOutage waits until as many new calls as there are agents have been denied for lack of a store.
func (l *load) awaitOutage() {
	l.t.Helper()
	start := time.Now()
	await(l.t, "denials with store_unavailable", func() bool {
		return len(slices.DeleteFunc(l.since(start), func(c call) bool {
			return !slices.Contains(c.result.ReasonCodes, "store_unavailable")
		})) >= agents
	})
}
