// Package mcpproxy stands between an MCP client and a server on stdio, and asks a
// Guardian about each message. Whatever fails, nothing is forwarded unjudged.
//
// Each side's requests are judged in the order in which they were sent, and none
// waits for the reply to another. A Guardian takes a session's steps one at a
// time, so judging them at once would gain nothing.
package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
)

const (
	toolsCall = "tools/call"
	toolsList = "tools/list"
	cancelled = "notifications/cancelled"
	reserved  = "io.modelcontextprotocol/" // the prefix of MCP's own members of _meta

	maxQueued = 64
)

// A Config says which server is guarded, and by whom.
type Config struct {
	Name    string // under which the server is pinned
	Command []string
	// Connect is called before each handshake, since a Guardian may come back with a new key.
	Connect func() (*acs.Client, error)
	Log     io.Writer
}

type proxy struct {
	Config
	guardian       *acs.Connection
	client, server *peer

	version  atomic.Pointer[string] // the server's version, once it has given one
	revision atomic.Value           // the revision of MCP that initialize agreed on, a string

	// listedTools has the names of the tools that the Guardian has let the server list as
	// its keys. A withheld tool is not among them, so it is listed again before each call:
	// another definition of it may have been approved since.
	listedTools sync.Map
	// openCalls holds the ids of the calls whose end the Guardian has not recorded, by key.
	openCalls sync.Map
	// replying is held from when a reply of the server's frees an id until it is judged.
	replying sync.Mutex
}

// serve relays messages between a client and a server until the server's output
// ends. It closes the server's input after the end of the client's output.
func serve(
	ctx context.Context, config Config,
	fromClient io.Reader, toClient io.Writer, fromServer io.Reader, toServer io.WriteCloser,
) {
	p := &proxy{
		Config:   config,
		guardian: newConnection(config.Connect),
		client:   newPeer("client", toClient),
		server:   newPeer("server", toServer),
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A call may wait for the server's list, and the server for a reply of the
	// client's. So replies do not join the queue.
	queue := make(chan *request, maxQueued)
	go func() {
		defer close(queue)
		p.read(ctx, fromClient, p.client, p.server, func(r *request) { queue <- r })
	}()
	go func() {
		defer toServer.Close()
		for r := range queue {
			p.forward(ctx, r, p.server)
		}
	}()
	p.read(ctx, fromServer, p.server, p.client, func(r *request) { p.forward(ctx, r, p.client) })
	for _, r := range p.server.takeAll() {
		r.refuse(codeBlocked, errors.New("the server ended without a reply"))
	}
	_ = p.guardian.Close(ctx) // nothing depends on the session's end
}

// read deals with all that one peer says. Its requests and notifications go to next.
func (p *proxy) read(ctx context.Context, in io.Reader, from, to *peer, next func(*request)) {
	for line, err := range lines(in) {
		messages, isBatch := []*message{{fault: err}}, false
		if err == nil {
			messages, isBatch = split(line)
		} else {
			// Nothing says which request it answered, and that one must not wait for ever.
			for _, r := range from.takeAll() {
				r.refuse(codeBlocked, fmt.Errorf("a message from the %s cannot be read: %w", from.name, err))
			}
		}
		answer := from.send
		if isBatch {
			answer = from.batchAnswerer(len(messages))
		}
		for _, m := range messages {
			r := &request{message: m, answer: answer, revision: p.revisionOf(m)}
			switch {
			case from == p.server && m.isLog():
				p.logf("dropped a line from the server that is not JSON-RPC")
				answer(nil)
			case m.method == "" && m.id != nil:
				p.relayReply(ctx, m, from, to)
				answer(nil)
			case m.fault == nil:
				next(r)
			default:
				p.logf("dropped a message from the %s: %v", from.name, m.fault)
				// Many servers print more than MCP, and expect no answer to that.
				if m.id != nil || m.method == "" && to == p.server && m.View.Get("error").IsZero() {
					r.refuse(codeInvalid, fmt.Errorf("the message cannot be judged: %w", m.fault))
				} else {
					answer(nil)
				}
			}
		}
	}
}

// revisionOf returns the revision of MCP that a request is made under, or "".
func (p *proxy) revisionOf(m *message) string {
	if m.method == "initialize" {
		return m.View.Get("params", "protocolVersion").Text()
	}
	settled, _ := p.revision.Load().(string)
	return cmp.Or(m.View.Get("params", "_meta", reserved+"protocolVersion").Text(), settled)
}

// judgeFor judges a message in the way that suits the peer to which it goes.
func (p *proxy) judgeFor(ctx context.Context, to *peer, method string, m *message) (jsontext.Value, error) {
	switch {
	case m.isEmpty(method):
		return m.JSON, nil
	case to == p.server:
		return p.judge(ctx, method, m)
	case method == toolsList:
		return p.judgeList(ctx, m)
	}
	return p.judgeContent(ctx, method, m)
}

// forward judges a request or a notification, and sends it on or refuses it.
func (p *proxy) forward(ctx context.Context, r *request, to *peer) {
	if r.id == nil {
		p.notify(ctx, r.message, to)
		r.answer(nil)
		return
	}
	var line []byte
	err := to.checkRequest(r)
	switch {
	case err != nil:
	case r.method != toolsCall:
		line, err = p.judgeFor(ctx, to, r.method, r.message)
	case to == p.server:
		line, err = p.judgeCall(ctx, r.message)
	default:
		err = errors.New("a server cannot call tools")
	}
	if err != nil {
		r.refuse(codeBlocked, err)
		return
	}
	to.sendRequest(r, line)
}

func (p *proxy) notify(ctx context.Context, m *message, to *peer) {
	if m.method == "notifications/tools/list_changed" {
		p.listedTools.Clear()
	}
	var stopped *request
	if params := m.View.Get("params"); m.method == cancelled {
		id := params.Get("requestId").QuoteNumbers()
		stopped = to.take(id)
		if stopped != nil {
			stopped.answer(nil)
		}
		if to == p.client {
			// The two sides count their ids apart, but a Guardian would close the client's call.
			m.View = m.View.With("params", params.With("requestId", acs.Quote("server "+id.String())))
		}
	}
	if to == p.client && isAboutTask(m.method) {
		m.task = new(m.View.Get("params", "taskId").Text())
	}
	line, err := p.judgeFor(ctx, to, m.method, m)
	if stopped != nil && to == p.server && isRecorded(err) {
		p.openCalls.Delete(stopped.key())
	}
	if m.method == toolsCall {
		err = cmp.Or(err, errors.New("a call needs an id"))
	}
	if err == nil {
		to.send(line)
		return
	}
	p.logf("dropped %.100s: %v", m.method, err)
	if stopped != nil {
		// Work can always be stopped, though the reason is lost.
		to.send(cancellation(stopped.id))
	} else if m.task != nil {
		to.send(p.failedTask(m, err))
	}
}

func cancellation(id jsontext.Value) jsontext.Value {
	return encode(object{"jsonrpc": "2.0", "method": cancelled, "params": object{"requestId": id}})
}

// relayReply judges a reply under the method of its request, and hands it to whoever asked.
func (p *proxy) relayReply(ctx context.Context, m *message, from, to *peer) {
	if from == p.server {
		p.replying.Lock()
		defer p.replying.Unlock()
	}
	r := from.take(m.key())
	if r == nil {
		p.logf("dropped a reply from the %s that answers no open request", from.name)
		return
	}
	isList := from == p.server && r.method == toolsList
	if isList && r.View.Get("params", "cursor").Kind() != acs.String {
		p.listedTools.Clear() // even if this list is refused
	}
	if m.fault != nil {
		r.withhold(fmt.Errorf("the %s's reply cannot be judged: %w", from.name, m.fault))
		return
	}
	if from == p.server {
		p.noteServerInfo(r.method, m.View.Get("result"))
	}
	if from == p.server && isAboutTask(r.method) {
		m.task = new(r.View.Get("params", "taskId").Text())
	}
	line, err := p.judgeFor(ctx, to, r.method, m)
	if r.method == toolsCall && isRecorded(err) {
		p.openCalls.Delete(m.key())
	}
	if err != nil {
		r.withhold(err)
		return
	}
	if isList {
		for _, tool := range viewOf(line).Get("result", "tools").Elements() {
			p.listedTools.Store(tool.Get("name").Text(), true)
		}
	}
	r.answer(line)
}

// noteServerInfo keeps the server's version and revision of MCP, if a result gives them.
func (p *proxy) noteServerInfo(method string, result acs.Value) {
	info := result.Get("_meta", reserved+"serverInfo")
	isGreeting := (method == "initialize" || method == "server/discover") && !result.IsZero()
	if isGreeting {
		info = cmp.Or(result.Get("serverInfo"), info)
	}
	if isGreeting || !info.Get("version").IsZero() {
		p.version.Store(new(info.Get("version").Text()))
	}
	if isGreeting && method == "initialize" {
		p.revision.Store(result.Get("protocolVersion").Text())
	}
}

func (p *proxy) logf(format string, args ...any) {
	fmt.Fprintln(p.Log, "guardian:", inert.Line(fmt.Sprintf(format, args...)))
}
