package mcpproxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// listTime bounds the proxy's own listing.
const listTime = 20 * time.Second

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

// judgeList is judge for a page of tools. A definition is pinned whole, so a page that
// may be too much for one step is not cut, but judged in parts.
func (p *proxy) judgeList(ctx context.Context, m *message) (jsontext.Value, error) {
	parts := splitTools(m.View.Get("result", "tools"))
	if len(parts) < 2 {
		return p.judge(ctx, toolsList, m)
	}
	var shown []acs.Value
	line, changed := m.JSON, false
	for _, tools := range parts {
		part, err := withTools(line, tools)
		if err == nil {
			line, err = p.judge(ctx, toolsList, parse(part))
		}
		if err != nil {
			return nil, err
		}
		changed = changed || !bytes.Equal(line, part)
		shown = append(shown, elements(viewOf(line).Get("result", "tools"))...)
	}
	if !changed {
		return m.JSON, nil
	}
	return withTools(line, shown)
}

// withTools returns a reply to tools/list with another list of tools.
func withTools(line jsontext.Value, tools []acs.Value) (jsontext.Value, error) {
	var patch acs.Patch
	patch.Set([]string{"result", "tools"}, jsonValue(tools))
	d, err := acs.Document{JSON: line}.Apply(&patch)
	return d.JSON, err
}

// splitTools divides a list of tools into parts that a Guardian decides quickly.
func splitTools(tools acs.Value) (parts [][]acs.Value) {
	const maxTools, maxBytes = 512, 512 << 10
	size := 0
	for _, tool := range tools.Elements() {
		size += len(tool.String())
		if parts == nil || len(parts[len(parts)-1]) == maxTools || size > maxBytes {
			parts, size = append(parts, nil), len(tool.String())
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], tool)
	}
	return parts
}

// list asks the server for its tools, in the revision of the call, and reports
// whether one has the name.
func (p *proxy) list(ctx context.Context, call *message, name string) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	params := jsonValue(object{})
	for key, value := range call.View.Get("params", "_meta").Members() {
		if key == reserved+"protocolVersion" || strings.HasPrefix(key, reserved+"client") {
			params = params.With("_meta", params.Get("_meta").With(key, value))
		}
	}
	for followed := map[acs.Value]bool{}; ; {
		replies := make(chan jsontext.Value, 1)
		id := "guardian-" + rand.Text()
		m := parse(encode(object{"jsonrpc": "2.0", "id": id, "method": toolsList, "params": params}))
		p.forward(ctx, &request{message: m, answer: func(reply jsontext.Value) { replies <- reply }}, p.server)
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
		// An empty string is a cursor too. A server that means none by it gives it again.
		if cursor.Kind() != acs.String || followed[cursor] {
			return found, nil
		}
		followed[cursor] = true
		params = params.With("cursor", cursor)
	}
}
