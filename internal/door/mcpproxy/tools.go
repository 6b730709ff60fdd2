package mcpproxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// judgeCall is judge for a call. It has the tool listed first if the client has
// not, so that a definition is checked before each tool's use.
func (p *proxy) judgeCall(ctx context.Context, call *message) (jsontext.Value, error) {
	name := call.View.Get("params", "name").Text()
	if _, isListed := p.listedTools.Load(name); isListed {
		// Only a Guardian that has lost its data does not know the tool.
		call.listed = true
		line, err := p.openCall(ctx, call)
		if !isDenial(err, "tool_unlisted") {
			return line, err
		}
	}
	var cause error
	call.listed, cause = p.listTools(ctx, call, name)
	line, err := p.openCall(ctx, call)
	if !call.listed && cause != nil {
		p.logf("the server's tools cannot be listed: %.1000v", cause)
	}
	if !call.listed && err == nil {
		return nil, errors.New("the server does not list this tool") // and this Guardian does not pin
	}
	return line, err
}

// openCall judges a call whose id the proxy knows to be free. A Guardian that never
// recorded the end of an earlier call still keeps its id and its place for it, so
// openCall cancels such calls where they stand in the way.
func (p *proxy) openCall(ctx context.Context, call *message) (jsontext.Value, error) {
	line, err := p.judge(ctx, toolsCall, call)
	if isDenial(err, "mcp_call_pending") {
		p.closeCall(ctx, call.id) // if that fails, the call is denied again
		line, err = p.judge(ctx, toolsCall, call)
	}
	for isDenial(err, "too_many_open_calls") && p.closeCall(ctx, p.endedCall()) {
		line, err = p.judge(ctx, toolsCall, call)
	}
	if err == nil {
		p.openCalls.Store(call.key(), call.id)
	}
	return line, err
}

// endedCall returns the id of a call that only the Guardian still holds open, or nil.
func (p *proxy) endedCall() jsontext.Value {
	for _, id := range p.openCalls.Range {
		if id, ok := id.(jsontext.Value); ok && !p.server.isPending(idKey(id)) {
			return id
		}
	}
	return nil
}

// closeCall tells the Guardian that no reply to a call will come, and reports whether it could.
func (p *proxy) closeCall(ctx context.Context, id jsontext.Value) bool {
	if id == nil {
		return false
	}
	// A reply that is on its way must still be judged as that of this call.
	p.replying.Lock()
	defer p.replying.Unlock()
	_, err := p.judge(ctx, cancelled, parse(cancellation(id)))
	if isRecorded(err) {
		p.openCalls.Delete(idKey(id))
	}
	return isRecorded(err)
}

// listTimeout bounds the proxy's own listing.
const listTimeout = 20 * time.Second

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

// listTools asks the server for its tools, in the revision of the call, and reports
// whether one has the name.
func (p *proxy) listTools(ctx context.Context, call *message, name string) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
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
