package mcpproxy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// maxPending is how many requests a peer may leave unanswered. A Guardian admits half as many calls.
const maxPending = 8192

// JSON-RPC error codes.
const (
	codeInvalid = -32600
	// codeBlocked is outside the range that JSON-RPC reserves, as MCP asks from the
	// revision statelessRevision on. Clients of earlier ones get codeBlockedBefore.
	codeBlocked       = -31010
	codeBlockedBefore = -32010
)

// statelessRevision is the first revision of MCP in which each request names its revision.
const statelessRevision = "2026-07-28"

// A peer is the client or the server.
type peer struct {
	name string

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	pending map[acs.Value]*request // the requests that it has been sent, by id
}

func newPeer(name string, out io.Writer) *peer {
	return &peer{name: name, out: out, pending: map[acs.Value]*request{}}
}

// send writes one line. If the peer has gone, the end of its input says so.
func (p *peer) send(line jsontext.Value) {
	if line != nil {
		p.writing.Lock()
		defer p.writing.Unlock()
		_, _ = p.out.Write(append(slices.Clip(line), '\n'))
	}
}

// A request is a message that must be answered exactly once.
type request struct {
	*message
	// answer takes the reply, or nil if there will be none.
	answer func(jsontext.Value)
	// revision is the revision of MCP that its sender speaks, or "" if that is not known.
	revision string
}

// checkRequest returns an error if r cannot be sent to p now.
func (p *peer) checkRequest(r *request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending[r.key()] != nil {
		return errors.New("a request with this id still awaits its reply")
	}
	if len(p.pending) >= maxPending {
		return fmt.Errorf("%d requests await the %s's reply already", maxPending, p.name)
	}
	return nil
}

// sendRequest sends r, as it is to be forwarded. Only from now on does a reply count.
func (p *peer) sendRequest(r *request, line jsontext.Value) {
	p.mu.Lock()
	p.pending[r.key()] = r
	p.mu.Unlock()
	p.send(line)
}

// isPending reports whether p has yet to answer the request that has an id.
func (p *peer) isPending(id acs.Value) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending[id] != nil
}

// take returns the request that has an id, or nil, and no longer awaits it.
func (p *peer) take(id acs.Value) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.pending, id)
	return p.pending[id]
}

func (p *peer) takeAll() []*request {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer clear(p.pending)
	return slices.Collect(maps.Values(p.pending))
}

// batchAnswerer returns a function that takes the n answers to a batch, and sends them as one.
func (p *peer) batchAnswerer(n int) func(jsontext.Value) {
	var mu sync.Mutex
	var replies []jsontext.Value
	return func(reply jsontext.Value) {
		mu.Lock()
		defer mu.Unlock()
		if reply != nil {
			replies = append(replies, reply)
		}
		n--
		if n == 0 && replies != nil {
			p.send(encode(replies))
		}
	}
}

// withhold answers r in place of a reply that must not be forwarded.
func (r *request) withhold(why error) {
	if r.method == toolsCall {
		why = withheldResult(why)
	}
	r.refuse(codeBlocked, why)
}

// refuse answers r in place of the other side. A model reads the result of a
// call, but may never be shown an error.
func (r *request) refuse(code int, why error) {
	reply := object{"jsonrpc": "2.0", "id": r.id}
	text, isStateless := explain(why), r.revision >= statelessRevision
	if code == codeBlocked && !isStateless {
		code = codeBlockedBefore
	}
	if r.method == toolsCall && r.id != nil {
		result := object{"isError": true, "content": []object{textBlock(text)}}
		if isStateless {
			result["resultType"] = "complete"
		}
		reply["result"] = result
	} else {
		reply["error"] = object{"code": code, "message": text}
	}
	r.answer(encode(reply))
}

// explain returns the text that tells a model why a message was stopped.
func explain(why error) string {
	text := why.Error()
	if _, decided := errors.AsType[denial](why); !decided {
		text = "Blocked by Guardian's proxy: " + text + "."
	}
	if errors.Is(why, errWithheld) {
		return secret.Withheld + " " + text
	}
	return text
}

var errWithheld = errors.New("the tool has run, but its result is withheld")

func withheldResult(why error) error { return fmt.Errorf("%w: %w", errWithheld, why) }

func encode(v any) jsontext.Value {
	line, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // it is made of text and of JSON that was read as valid
	}
	return line
}
