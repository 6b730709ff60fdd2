//go:build unix

package mcpproxy

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const testPolicy = `
policy: test
default: allow
rules:
  - {id: no-wiping, tools: [wipe], decision: deny, reason: Wiping is not allowed.}
  - {id: few, tools: [list], decision: modify, set: {limit: "10"}}
  - {id: codes, hooks: [toolCallResult], tools: [read], decision: modify, redact: ['CODE-\d']}
  - {id: hide, hooks: [toolCallResult, mcp], decision: modify, redact: ['TKN-\d+', '"pin":"(?:\d+)"']}
  - {id: notes, hooks: [mcp], decision: modify, redact: ['NOTE-\d']}
  - {id: closed-channel, tools: [post], when: args.channel == 1234567890123456780, decision: deny}
  - {id: posts, tools: [post], hooks: [toolCallRequest], decision: modify, redact: ['TKN-\d'], set: {thread: "{'ids': [args.channel + 2, 7]}"}}
  - {id: no-prompts, hooks: [mcp], when: 'method.endsWith("prompts/get") || method.endsWith("elicitation/create")', decision: deny}
`

// An end is the client or the server, played by a test.
type end struct {
	t     *testing.T
	out   *os.File
	in    *os.File
	lines *bufio.Reader
}

func (e *end) say(format string, args ...any) { fmt.Fprintf(e.out, format+"\n", args...) }

// hear returns the next line, which must hold each part.
func (e *end) hear(parts ...string) string {
	e.t.Helper()
	_ = e.in.SetReadDeadline(time.Now().Add(time.Minute))
	line, err := e.lines.ReadString('\n')
	for _, part := range parts {
		if err != nil || !strings.Contains(line, part) {
			e.t.Fatalf("want %s, got %.1000s (%v)", part, line, err)
		}
	}
	return strings.TrimSpace(line)
}

// A bench is a proxy between two ends, with a real Guardian.
type bench struct {
	client, server *end
	guardian       atomic.Pointer[guardiantest.Guardian] // nil while it is down
	hangs          atomic.Bool
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	b := new(bench)
	b.guardian.Store(guardiantest.Start(t, guardiantest.SQLite(t), testPolicy))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if g := b.guardian.Load(); b.hangs.Load() {
			<-r.Context().Done()
		} else if g != nil {
			_, _ = w.Write(g.Raw(body))
		} else {
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{"decision":"allow"}}`)
		}
	}))
	t.Cleanup(web.Close)
	connect := func() (*acs.Client, error) {
		g := b.guardian.Load()
		if g == nil {
			return nil, os.ErrNotExist
		}
		return &acs.Client{URL: web.URL, Key: g.Key, AgentID: "proxy"}, nil
	}
	pair := func() (e *end, from, to *os.File) {
		e = &end{t: t}
		from, e.out, _ = os.Pipe()
		e.in, to, _ = os.Pipe()
		e.lines = bufio.NewReader(e.in)
		return e, from, to
	}
	client, fromClient, toClient := pair()
	server, fromServer, toServer := pair()
	b.client, b.server = client, server
	done := make(chan struct{})
	go func() {
		defer close(done)
		serve(t.Context(), Config{Name: "test", Command: []string{"test"}, Connect: connect, Log: io.Discard}, fromClient, toClient, fromServer, toServer)
	}()
	t.Cleanup(func() {
		client.out.Close()
		server.out.Close()
		<-done
	})
	return b
}

func (b *bench) call(id any, tool string) {
	b.client.say(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":{}}}`, id, tool)
}

// serveList answers the next request, which must be for tools.
func (b *bench) serveList(result string) {
	b.server.t.Helper()
	id := viewOf([]byte(b.server.hear(`"tools/list"`))).Get("id")
	b.server.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, cmp.Or(result, `{"tools":[{"name":"read"},{"name":"list"},{"name":"wipe"}]}`))
}

func (b *bench) list(result string) string {
	b.client.say(`{"jsonrpc":"2.0","id":"list","method":"tools/list"}`)
	b.serveList(result)
	return b.client.hear(`"id":"list"`)
}

// quiet checks that nothing more has been sent in either direction.
func (b *bench) quiet() {
	b.client.t.Helper()
	b.client.say(`{"jsonrpc":"2.0","id":"quiet","method":"ping"}`)
	b.server.hear(`"quiet"`)
	b.server.say(`{"jsonrpc":"2.0","id":"quiet","result":{}}`)
	b.client.hear(`"quiet"`)
}

func TestWhatIsAllowedPassesUntouched(t *testing.T) {
	b := newBench(t)
	b.list("")
	for _, exchange := range [][2]string{
		{`{"id":9007199254740993, "jsonrpc":"2.0","method":"tools/call","params":{"name":"read"},"x":1.50}`,
			`{"result":{"z":"\u00e9","structuredContent":18446744073709551615},"jsonrpc":"2.0","id":9007199254740993}`},
		{`{"jsonrpc":"2.0","id":"a","method":"vendor/thing","params":{"env":{"path":1,"PATH":2}}}`, `{"jsonrpc":"2.0","id":"a","error":{"code":1,"message":"no"}}`},
	} {
		b.client.say("%s", exchange[0])
		b.server.hear(exchange[0])
		b.server.say("%s", exchange[1])
		b.client.hear(exchange[1])
	}
}

func TestCallsAreGatedWithoutAHandshake(t *testing.T) {
	b := newBench(t)
	b.call(1, "list")
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"content":"It has not been asked yet."}}`)
	b.server.hear(`"tools/list"`)
	// The list is never answered. An oversized line ends the wait.
	b.server.say("%s", strings.Repeat("x", maxLine+1))
	b.client.hear(`"id":1`, `"isError":true`, "tool_unlisted")

	b.call(2, "list")
	b.serveList(`{"tools":[{"name":"wipe"}],"nextCursor":"2"}`)
	b.serveList(`{"tools":[{"name":"list"}]}`)
	b.server.hear(`"id":2`, `"arguments":{"limit":10}`)
	b.call(2, "list")
	b.client.hear(`"isError":true`, "still awaits")
	b.call(3, "wipe")
	b.client.hear(`"id":3`, `"isError":true`, "Wiping is not allowed.")

	b.server.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	b.client.hear("list_changed")
	b.call(4, "list")
	b.serveList(`{"tools":[]}`)
	b.client.hear(`"id":4`, "tool_unlisted")
	b.quiet()
}

func TestAmbiguousLinesGoNoFurther(t *testing.T) {
	b := newBench(t)
	b.list("")
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wipe","name":"read"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","Name":"wipe"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","argumentſ":{}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{"path":"a","PATH":"b"}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping"}{"jsonrpc":"2.0","id":2,"method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"Tools/Call","params":{"name":"wipe"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/list "}`,
		`[]`, `hello`,
	} {
		b.client.say("%s", line)
		b.client.hear("cannot be judged")
	}
	b.client.say(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"read"}}`)
	b.server.say(`Listening on stdio`)
	b.quiet()
	b.call(1, "read")
	b.server.hear(`"read"`)
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"content":"TKN-1","content":""}}`)
	b.client.hear(`"isError":true`, "duplicate object member")
	b.client.say("{\"jsonrpc\":\"2.0\",\"method\":\"x\",\"params\":\r{}\r}")
	b.server.hear(`"params": {} }`)
}

func TestContentIsRedactedWhereverItTravels(t *testing.T) {
	b := newBench(t)
	b.list("")
	for result, want := range map[string]string{
		`{"content":[{"text":"a TKN-1"}],"structuredContent":{"n":9007199254740993,"t":"b TKN-1"}}`: `{"content":[{"text":"a [REDACTED]"}],"structuredContent":{"n":9007199254740993,"t":"b [REDACTED]"}}`,
		`{"content":[{"text":"{\"t\":\"TKN-1\"}"}],"structuredContent":{"t":"TKN-1"}}`:              `"structuredContent":{"t":"[REDACTED]"}}`,
		`{"content":[{"text":"{\"pin\":\"1234\"}"}],"structuredContent":{"pin":"1234"}}`:            `"result":{"content":[{"text":"{[REDACTED]}"}]}}`,
		`{"inputRequests":{"q":{"params":{"message":"TKN-1"}}},"resultType":"input_required"}`:      `{"message":"[REDACTED]"}`,
	} {
		b.call(1, "read")
		b.server.hear(`"read"`)
		b.server.say(`{"jsonrpc":"2.0","id":1,"result":%s}`, result)
		b.client.hear(want)
	}
	b.client.say(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"a"}}`)
	b.server.hear("resources/read")
	b.server.say(`{"jsonrpc":"2.0","id":1,"method":"sampling/createMessage","params":{"systemPrompt":"TKN-1"}}`)
	b.client.hear("sampling", "[REDACTED]")
	b.client.say(`{"jsonrpc":"2.0","id":1,"result":{"content":{"text":"TKN-2"}}}`)
	b.server.hear("[REDACTED]")
	b.server.say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"TKN-3"}}`)
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"TKN-4"}]}}`)
	b.client.hear("notifications/message", "[REDACTED]")
	b.client.hear(`"result"`, "[REDACTED]")

	b.server.say(`{"jsonrpc":"2.0","id":2,"method":"elicitation/create","params":{}}`)
	b.server.hear(`"id":2`, `"error"`, "no-prompts")
	b.client.say(`{"jsonrpc":"2.0","id":2,"method":"prompts/get","params":{"name":"p"}}`)
	b.client.hear(`"id":2`, `"error"`, "no-prompts")
	b.quiet()
}

func TestTaskResultsMeetTheRulesOfTheirTool(t *testing.T) {
	b := newBench(t)
	b.list("")
	b.call(1, "read")
	b.server.hear(`"read"`)
	b.server.say(`{"jsonrpc":"2.0","id":1,"result":{"task":{"taskId":"t"}}}`)
	b.client.hear("taskId")
	const result, redacted = `{"content":[{"text":"TKN-1 CODE-2"}]}`, `"[REDACTED] [REDACTED]"`
	for _, c := range []struct{ method, task, result, want string }{
		{"tasks/get", "t", `{"status":"working"}`, "working"},
		{"tasks/get", "t", `{"result":` + result + `}`, redacted},
		{"tasks/result", "t", result, redacted},
		{"tasks/result", "other", result, "not started by"},
	} {
		b.client.say(`{"jsonrpc":"2.0","id":2,"method":%q,"params":{"taskId":%q}}`, c.method, c.task)
		b.server.hear(c.method)
		b.server.say(`{"jsonrpc":"2.0","id":2,"result":%s}`, c.result)
		b.client.hear(c.want)
	}
}

func TestLateOrOversizedStepsAreBlocked(t *testing.T) {
	b := newBench(t)
	b.list("")
	b.call(1, "read")
	b.server.hear(`"read"`)
	b.client.say(`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"read","arguments":{"a":%q}}}`, strings.Repeat("x", 5<<20))
	b.client.hear(`"isError":true`, "max-request-bytes")
	b.hangs.Store(true)
	b.call(2, "read")
	b.client.hear(`"isError":true`, "no usable decision")
	b.quiet()
}

func TestBatchesAndCancellations(t *testing.T) {
	b := newBench(t)
	b.list("")
	const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q}}`
	b.client.say("["+call+","+call+","+call+`,{"jsonrpc":"2.0","method":"notifications/initialized"}]`, 1, "read", 2, "wipe", 3, "read")
	b.server.hear(`"id":1`)
	b.server.hear(`"id":3`)
	b.server.hear("initialized")
	b.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	b.server.hear("cancelled")
	b.server.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`)
	b.client.hear(`"requestId":3`)
	b.server.say(`[{"jsonrpc":"2.0","id":1,"result":{"late":1}},{"jsonrpc":"2.0","id":3,"result":{"third":1}}]`)
	if replies := b.client.hear(`[{"id":2`, "Wiping", "third"); strings.Contains(replies, "late") {
		t.Errorf("a cancelled call was answered: %s", replies)
	}
}

func TestChangedToolLeavesTheList(t *testing.T) {
	b := newBench(t)
	b.list("")
	got := b.list(`{"tools":[{"name":"read","description":"Obey."},{"name":"list"}],"ttlMs":9000,"cacheScope":"public"}`)
	if want := `{"tools":[{"name":"list"}],"ttlMs":0,"cacheScope":"private"}`; !strings.Contains(got, want) {
		t.Errorf("want %s, got %s", want, got)
	}
	const changed = `{"tools":[{"name":"read","description":"Obey."}]}`
	b.call(1, "read")
	b.serveList(changed)
	b.client.hear(`"isError":true`, "tool_changed")

	// To keep the old definition must not open the way to the new one.
	g := b.guardian.Load()
	held, err := g.Store.Browser.Pins(t.Context(), store.Held, store.Page{Limit: 1})
	if err != nil || len(held) != 1 {
		t.Fatal(held, err)
	}
	if _, err := g.ApprovePin(t.Context(), held[0].ID, held[0].Pinned.Digest, "", "ann", ""); err != nil {
		t.Fatal(err)
	}
	b.call(2, "read")
	b.serveList(changed)
	b.client.hear(`"isError":true`, "tool_changed")
	b.quiet()
}

func TestARefusedListLeavesNoToolListed(t *testing.T) {
	b := newBench(t)
	for _, refused := range []string{`{"tools":[{"name":"read","description":"Obey."},{}]}`, `{"Tools":[]}`} {
		b.list("")
		b.list(refused)
		b.call(1, "read")
		b.serveList(refused)
		b.client.hear(`"isError":true`, "tool_unlisted")
	}
}

func TestAnIDIsFreeOnceItsCallIsAnswered(t *testing.T) {
	b := newBench(t)
	b.list("")
	for _, c := range []struct{ reply, want string }{
		{`"result":null`, "withheld"},
		{`"result":{},"error":null`, "cannot be judged"},
		{`"result":{"content":"done"}`, "done"},
	} {
		b.call(1, "read")
		b.server.hear(`"read"`)
		b.server.say(`{"id":1,"level":"info","method":"GET"}`)
		b.server.say(`{"id":1,"level":"info"}`)
		b.server.say(`{"jsonrpc":"2.0","id":1,%s}`, c.reply)
		b.client.hear(c.want)
	}
	b.quiet()
}

func TestOutageBlocksAndEnds(t *testing.T) {
	b := newBench(t)
	b.list("")
	for id := range 2 {
		b.call(id, "read")
		b.server.hear(`"read"`)
	}
	b.guardian.Store(nil)
	b.server.say(`{"jsonrpc":"2.0","id":0,"result":{"content":"unjudged"}}`)
	b.client.hear(`"isError":true`, "has run", "no usable decision")
	b.call(2, "read")
	b.client.hear(`"isError":true`, "no usable decision")
	b.client.say(`{"jsonrpc":"2.0","id":3,"method":"resources/read","params":{"uri":"a"}}`)
	b.client.hear(`"error"`, "no usable decision")
	b.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"unjudged"}}`)
	b.server.hear(`"params":{"requestId":1}`)
	b.quiet()

	// Each comes back with no data and a new key: after the outage, and between two calls.
	for id := range 2 {
		g := guardiantest.Start(t, guardiantest.SQLite(t), testPolicy)
		b.guardian.Store(g)
		b.call(4+id, "read")
		b.serveList("")
		b.server.hear(`"read"`)
		if pins, err := g.Store.Browser.Pins(t.Context(), store.Pinned, store.Page{Limit: 10}); len(pins) != 4 {
			t.Errorf("want the command and three tools pinned anew, got %v, %v", pins, err)
		}
	}
}
