package acs

import (
	"slices"
	"strings"
	"time"
)

// The methods that are not steps.
const (
	MethodHello = "handshake/hello"
	MethodPing  = "system/ping"
)

// A Request is an envelope whose form has been checked. Its signature and its
// payload have not: see [Key.Verify] and [Request.Step].
type Request struct {
	Envelope Value // all of it, unknown members included
	Params   Value
	Metadata Value
	Payload  Value

	ID        Value // the JSON-RPC id
	Method    string
	Version   string
	RequestID string
	Nonce     string
	Timestamp string    // as it was sent
	Time      time.Time // Timestamp, parsed
	AgentID   string
	SessionID string
	KeyID     string // the key that the signature names
}

var namespaces = []string{"steps/", "protocols/", "agbom/", "trace/", "system/", "handshake/", "wrapped:"}

var methodName = all(label, textThat("a name in an ACS namespace, such as steps/toolCallRequest", inNamespace))

func inNamespace(method string) bool {
	return slices.ContainsFunc(namespaces, func(n string) bool { return method != n && strings.HasPrefix(method, n) })
}

var (
	userIdentity   = object(members{"user_id": text, "roles": texts, "authentication_method": text})
	envelopeSchema = schemaOf(members{
		"jsonrpc!": oneOf("2.0"), "id!": rpcID, "method!": methodName, "params!": anyObject,
	})
	envelopeNames = onlyNames("jsonrpc", "id", "method", "params")
)

// The signature is left to Key.Verify, so that a malformed one is refused as a
// bad signature (section 17.1) and does not stop a ping (section 13).
var paramsSchema = schemaOf(members{
	"acs_version!": semver,
	"request_id!":  uuidText,
	"timestamp!":   dateTime,
	"nonce":        textOfLength(16, 64),
	"tenant_id":    text,
	"payload!":     anyObject,
	"metadata!": object(members{
		// A session keeps its agent_id, so that is bounded.
		"agent_id!": textOfLength(0, 1024),
		// The schema wants a UUID, but real clients forward their host's ids.
		"session_id!":      label,
		"agent_name":       text,
		"turn_id":          text,
		"parent_turn_id":   text,
		"session_state":    object(members{"chain_hash": text}),
		"environment":      oneOf("development", "staging", "production"),
		"platform":         text,
		"platform_version": text,
		"user_context":     userIdentity,
	}),
})

// ParseRequest checks the form of a request envelope. The error is an [*Error].
func ParseRequest(envelope Value) (*Request, error) {
	r, count := &Request{Envelope: envelope}, 0
	f := envelopeSchema.read(envelope, func(name string, member Value) {
		count++
		switch name {
		case "id":
			r.ID = member
		case "method":
			r.Method = member.Text()
		case "params":
			r.Params = member
		}
	})
	if f == nil {
		if f = paramsSchema.read(r.Params, r.setParam); f != nil {
			f = f.under("params")
		} else if count > len(envelopeSchema) {
			f = envelopeNames(envelope)
		}
	}
	if f != nil {
		return nil, f.refuse(CodeInvalidRequest, "envelope_invalid", "envelope")
	}
	return r, nil
}

func (r *Request) setParam(name string, member Value) {
	switch name {
	case "acs_version":
		r.Version = member.Text()
	case "request_id":
		r.RequestID = member.Text()
	case "nonce":
		r.Nonce = member.Text()
	case "timestamp":
		r.Timestamp = member.Text()
		r.Time, _ = parseTime(r.Timestamp)
	case "metadata":
		r.Metadata = member
		r.AgentID = member.Get("agent_id").Text()
		r.SessionID = member.Get("session_id").Text()
	case "payload":
		r.Payload = member
	case "signature":
		r.KeyID = member.Get("key_id").Text()
	}
}

var pingShape = object(members{"echo": textOfLength(0, 256)})

// Ping checks the payload of a system/ping and returns its answer (section 13).
// The error is an [*Error].
func (r *Request) Ping(now time.Time) (Result, error) {
	if f := pingShape(r.Payload); f != nil {
		return Result{}, f.refuse(CodeInvalidParams, "payload_invalid", "payload")
	}
	result := r.Result(Allow)
	result.Payload = Value{}.
		With("status", Quote("ok")).
		With("echo", r.Payload.Get("echo")).
		With("server_timestamp", Quote(formatTime(now)))
	return result, nil
}

// Result starts the answer to r.
func (r *Request) Result(decision Decision) Result {
	return Result{Type: "final", Version: Version, RequestID: r.RequestID, Decision: decision}
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
