package acs_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

const (
	secret    = "a public test value, not a secret"
	sessionID = "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b"
	requestID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
)

var key = must(acs.NewHMACKey("k1", []byte(secret)))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// value parses JSON that is known to be good. "" is the absent value.
func value(text string) acs.Value {
	if text == "" {
		return acs.Value{}
	}
	return must(acs.Parse([]byte(text)))
}

// request returns a valid envelope around any payload object.
func request(method string, payload acs.Value) *acs.Request {
	envelope := value(fullEnvelope).With("method", acs.Quote(method))
	return must(acs.ParseRequest(set(envelope, "/params/payload", payload)))
}

// signedCall returns a tool call as a client sends it.
func signedCall(tool string, arguments map[string]any) []byte {
	client := acs.Client{Key: key, AgentID: "coder"}
	m := acs.Message{Method: acs.ToolCallRequest.Method(), Payload: acs.ToolCall(tool, arguments)}
	return must(client.NewRequest(sessionID, m)).Envelope.Bytes()
}

// wantRefusal checks that err is an *acs.Error with a code and a part of its message.
func wantRefusal(t *testing.T, err error, code acs.Code, message string) {
	t.Helper()
	refusal, ok := errors.AsType[*acs.Error](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Data.Message, message) || refusal.Data.Reason == "" || refusal.Message == "" {
		t.Errorf("got %v, want a refusal with code %d and %q", err, code, message)
	}
}

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1").Replace
	unescape = strings.NewReplacer("~1", "/", "~0", "~").Replace
)

// places returns v and everything in it, by JSON pointer.
func places(v acs.Value) map[string]acs.Value {
	found := map[string]acs.Value{}
	var walk func(string, acs.Value)
	walk = func(pointer string, v acs.Value) {
		found[pointer] = v
		for name, member := range v.Members() {
			walk(pointer+"/"+escape(name), member)
		}
		for i, element := range v.Elements() {
			walk(pointer+"/"+strconv.Itoa(i), element)
		}
	}
	walk("", v)
	return found
}

// set returns v with what is at pointer replaced, or removed if to is absent.
func set(v acs.Value, pointer string, to acs.Value) acs.Value {
	if pointer == "" {
		return to
	}
	token, _, _ := strings.Cut(pointer[1:], "/")
	rest := pointer[1+len(token):]
	if v.Kind() != acs.Array {
		return v.With(unescape(token), set(v.Get(unescape(token)), rest, to))
	}
	var elements []string
	for i, element := range v.Elements() {
		if strconv.Itoa(i) == token {
			element = set(element, rest, to)
		}
		if !element.IsZero() {
			elements = append(elements, element.String())
		}
	}
	return value("[" + strings.Join(elements, ",") + "]")
}
