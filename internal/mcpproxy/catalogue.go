package mcpproxy

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// The bounds on the proxy's own listing.
const (
	maxPages = 100
	listTime = 20 * time.Second
)

// A catalogue holds the names of the tools that the Guardian has let this server
// list. One that was withheld is not among them, so it is listed again before each
// call: its pin may have been settled in favour of another definition.
type catalogue struct {
	mu    sync.Mutex
	names map[string]bool
}

func (c *catalogue) add(page acs.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.names == nil {
		c.names = map[string]bool{}
	}
	for _, tool := range page.Get("tools").Elements() {
		c.names[tool.Get("name").Text()] = true
	}
}

func (c *catalogue) has(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.names[name]
}

func (c *catalogue) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.names)
}

// judgeCall is judge for a call. It has the tool listed first if the client has
// not, so that a definition is checked before each tool's use.
func (p *proxy) judgeCall(ctx context.Context, call *message) (jsontext.Value, error) {
	name := call.view.Get("params", "name").Text()
	if p.catalogue.has(name) {
		// Only a Guardian that has lost its data does not know the tool.
		if line, err := p.judgeWithFreeID(ctx, call, true); !isDenial(err, "tool_unlisted") {
			return line, err
		}
	}
	listed, cause := p.list(ctx, call, name)
	line, err := p.judgeWithFreeID(ctx, call, listed)
	if !listed && cause != nil {
		p.logf("the server's tools cannot be listed: %.1000v", cause)
	}
	if !listed && err == nil {
		return nil, errors.New("the server does not list this tool") // and this Guardian does not pin
	}
	return line, err
}

// judgeWithFreeID judges a call whose id the proxy knows to be free. The Guardian
// holds it taken if it never saw a usable end of the last call that had it.
func (p *proxy) judgeWithFreeID(ctx context.Context, call *message, listed bool) (jsontext.Value, error) {
	if line, err := p.judge(ctx, toolsCall, call, listed); !isDenial(err, "mcp_call_pending") {
		return line, err
	}
	// A reply that is on its way must be judged as that of the last call.
	p.replying.Lock()
	_, _ = p.judge(ctx, cancelled, parse(cancellation(call.id)), false) // if it fails, the call is denied again
	p.replying.Unlock()
	return p.judge(ctx, toolsCall, call, listed)
}

// list asks the server for its tools, in the revision of the call, and reports
// whether one has the name.
func (p *proxy) list(ctx context.Context, call *message, name string) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	params := viewOf(jsontext.Value("{}"))
	for key, value := range call.view.Get("params", "_meta").Members() {
		if key == reserved+"protocolVersion" || strings.HasPrefix(key, reserved+"client") {
			params = params.With("_meta", params.Get("_meta").With(key, value))
		}
	}
	for range maxPages {
		replies := make(chan jsontext.Value, 1)
		m := parse(encode(map[string]any{"jsonrpc": "2.0", "id": "guardian-" + rand.Text(), "method": toolsList, "params": params}))
		p.forward(ctx, &request{m, func(reply jsontext.Value) { replies <- reply }}, p.server)
		var reply acs.Value
		select {
		case line := <-replies:
			reply = viewOf(line)
		case <-ctx.Done():
			p.server.take(m.key())
			return found, ctx.Err()
		}
		if reply.Get("result").IsZero() {
			return found, errors.New(reply.Get("error", "message").Text())
		}
		for _, tool := range reply.Get("result", "tools").Elements() {
			found = found || tool.Get("name").Text() == name
		}
		cursor := reply.Get("result", "nextCursor")
		if cursor.Text() == "" {
			break
		}
		params = params.With("cursor", cursor)
	}
	return found, nil
}
