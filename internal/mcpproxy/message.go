package mcpproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

const (
	maxLine  = 32 << 20
	maxBatch = 100
)

var errTooLong = fmt.Errorf("it is longer than %d MiB", maxLine>>20)

// lines yields each line that is not blank, or errTooLong in its place, until r
// ends or fails.
func lines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		in := bufio.NewReaderSize(r, 64<<10)
		for err := error(nil); err == nil; {
			var line, part []byte
			for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
				if part, err = in.ReadSlice('\n'); len(line) <= maxLine {
					line = append(line, part...)
				}
			}
			if len(line) > maxLine {
				if !yield(nil, errTooLong) {
					return
				}
			} else if line = bytes.TrimSpace(line); len(line) > 0 && !yield(line, nil) {
				return
			}
		}
	}
}

// A message is one JSON-RPC message.
type message struct {
	raw jsontext.Value // what is forwarded
	// view is what is judged. It means the same as raw, except that an integer
	// which ACS cannot sign is a string of its digits.
	view acs.Value

	method string         // "" in a reply
	id     jsontext.Value // as it was written; nil in a notification
	// fault says why it must not be forwarded. The method and id are then guesses.
	fault error

	// task is the id of the task that a server's message is about, as the client knows it.
	task acs.Value
}

// key identifies the message's id, however it is spelt.
func (m *message) key() acs.Value { return viewOf(m.id) }

// split reads a line: one message, or a batch of them.
func split(line []byte) (messages []*message, isBatch bool) {
	if jsontext.Value(line).Kind() != '[' || !jsontext.Value(line).IsValid(lenient...) {
		return []*message{parse(line)}, false
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(line), lenient...)
	for _, err := in.ReadToken(); err == nil && in.PeekKind() != ']' && len(messages) <= maxBatch; {
		var element jsontext.Value
		element, err = in.ReadValue()
		messages = append(messages, parse(element.Clone()))
	}
	if len(messages) == 0 || len(messages) > maxBatch {
		return []*message{{fault: fmt.Errorf("a batch must hold 1 to %d messages", maxBatch)}}, false
	}
	return messages, true
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func parse(raw jsontext.Value) *message {
	m := &message{raw: raw}
	m.peek()
	signable, rounded := quoteBigIntegers(raw)
	var err error
	if m.view, err = acs.Parse(signable); err != nil {
		if refusal, ok := errors.AsType[*acs.Error](err); ok {
			err = errors.New(refusal.Data.Message)
		}
		m.fault = err
	} else if m.fault = m.check(); m.fault == nil && rounded {
		// A rule about a number would not be applied to its digits.
		m.fault = errors.New("an argument holds an integer that a double would round; send it as a string")
	}
	// Some readers end a line at a carriage return, and would find other messages
	// inside this one. In strict JSON it can only be white space.
	m.raw = bytes.ReplaceAll(raw, []byte("\r"), []byte(" "))
	return m
}

// peek finds the id and the method, as far as the text can be read.
func (m *message) peek() {
	in := jsontext.NewDecoder(bytes.NewBuffer(m.raw), lenient...)
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return
	}
	for in.PeekKind() == '"' {
		token, err := in.ReadToken()
		if err != nil {
			return
		}
		name := token.String()
		switch value, err := in.ReadValue(); {
		case err != nil:
			return
		case name == "method":
			m.method = viewOf(value).Text()
		case name == "id" && (value.Kind() == '"' || value.Kind() == '0') && value.IsValid():
			m.id = value.Clone()
		}
	}
}

// check refuses what the other side might read otherwise than Guardian does.
func (m *message) check() error {
	v := m.view
	params, result := v.Get("params"), v.Get("result")
	bodies := 0
	for _, name := range []string{"method", "result", "error"} {
		if !v.Get(name).IsZero() {
			bodies++
		}
	}
	switch {
	case v.Get("jsonrpc").Text() != "2.0" || bodies != 1 || m.method == "" && !v.Get("method").IsZero():
		return errors.New("it is not a JSON-RPC 2.0 message with exactly one of method, result and error")
	case m.id == nil && (m.method == "" || !v.Get("id").IsZero()):
		return errors.New("its id must be a string or a number")
	case isMisspelt(m.method):
		return errors.New("its method differs only in case or white space from one of MCP's")
	}
	faults := []error{
		spelling(v, "jsonrpc", "id", "method", "params", "result", "error"),
		spelling(params, "name", "arguments", "uri", "cursor", "requestId"),
		spelling(params.Get("arguments")),
		spelling(result, "tools", "content", "structuredContent", "serverInfo", "nextCursor"),
	}
	for _, tool := range result.Get("tools").Elements() {
		faults = append(faults, spelling(tool, "name"))
	}
	return cmp.Or(faults...)
}

// isMisspelt reports whether a lenient reader would take a method that Guardian
// does not know for one that it does.
func isMisspelt(method string) bool {
	folded := fold(strings.TrimSpace(method))
	return slices.ContainsFunc(offered, func(known string) bool { return known != method && strings.ToLower(known) == folded })
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// spelling refuses members that differ only in case from one another, or from a
// known name. Some readers would take the one for the other.
func spelling(object acs.Value, known ...string) error {
	seen := map[string]bool{}
	for name := range object.Members() {
		folded := fold(name)
		if seen[folded] || slices.ContainsFunc(known, func(k string) bool { return k != name && strings.ToLower(k) == folded }) {
			return errors.New("a member differs only in case from another, or from one of MCP's")
		}
		seen[folded] = true
	}
	return nil
}

func viewOf(raw jsontext.Value) acs.Value {
	signable, _ := quoteBigIntegers(raw)
	view, _ := acs.Parse(signable) // absent if there is none
	return view
}

// quoteBigIntegers puts each integer that a double would round in quotes, and
// reports whether one was among a request's arguments.
func quoteBigIntegers(raw []byte) (quoted []byte, inArguments bool) {
	const exact = 15 // digits that every double holds
	in, copied := jsontext.NewDecoder(bytes.NewBuffer(raw)), 0
	for in.StackDepth() <= acs.MaxDepth {
		token, err := in.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() != '0' {
			continue
		}
		digits, end := token.String(), int(in.InputOffset())
		if len(digits) <= exact || strings.ContainsAny(digits, ".eE") {
			continue
		}
		if _, err := acs.Parse([]byte(digits)); err != nil {
			quoted = fmt.Appendf(quoted, "%s%q", raw[copied:end-len(digits)], digits)
			copied, inArguments = end, inArguments || jsontext.Pointer("/params/arguments").Contains(in.StackPointer())
		}
	}
	if copied == 0 {
		return raw, false
	}
	return append(quoted, raw[copied:]...), inArguments
}

// isLog reports whether m is JSON that does not try to be a message, though it may have an id.
func (m *message) isLog() bool {
	return !m.view.IsZero() && cmp.Or(m.view.Get("jsonrpc"), m.view.Get("result"), m.view.Get("error")).IsZero()
}

// signals are the methods that do nothing of note if they have no params.
var signals = []string{
	"ping", "notifications/initialized", "notifications/roots/list_changed",
	"notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed",
}

// isEmpty reports whether m, sent under a method, can neither act nor carry content.
func (m *message) isEmpty(method string) bool {
	for name, value := range m.view.Members() {
		if name != "jsonrpc" && name != "id" && name != "method" && value.String() != "{}" {
			return false
		}
	}
	return slices.Contains(signals, method)
}
