package mcpproxy

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// judgeCall is judge for a call. It has the tool listed first if the client has
// not, so that a definition is checked before each tool's use.
func (p *proxy) judgeCall(ctx context.Context, call *message) (jsontext.Value, error) {
	name := call.View.Get("params", "name").Text()
	if p.catalogue.has(name) {
		// Only a Guardian that has lost its data does not know the tool.
		call.listed = true
		line, err := p.openCall(ctx, call)
		if !isDenial(err, "tool_unlisted") {
			return line, err
		}
	}
	var cause error
	call.listed, cause = p.list(ctx, call, name)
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
		if id, ok := id.(jsontext.Value); ok && !p.server.isOwing(idKey(id)) {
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
