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

	"github.com/guardian/guardian/internal/text/rawjson"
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
				part, err = in.ReadSlice('\n')
				if len(line) <= maxLine {
					line = append(line, part...)
				}
			}
			var tooLong error
			if len(line) > maxLine {
				line, tooLong = nil, errTooLong
			}
			line = bytes.TrimSpace(line)
			if (len(line) > 0 || tooLong != nil) && !yield(line, tooLong) {
				return
			}
		}
	}
}

// A message is one JSON-RPC message.
type message struct {
	acs.Document

	method string         // "" in a reply
	id     jsontext.Value // as it was written; nil in a notification
	// fault says why it must not be forwarded. The method and id are then guesses.
	fault error

	// listed is true of a call if the server lists its tool.
	listed bool
	// task is the id of the task that a server's message is about, as the client knows it.
	task *string
}

func (m *message) key() acs.Value { return idKey(m.id) }

// idKey identifies an id, however it is spelt.
func idKey(id jsontext.Value) acs.Value { return viewOf(id).QuoteNumbers() }

// split reads a line: one message, or a batch of them.
func split(line jsontext.Value) (messages []*message, isBatch bool) {
	if line.Kind() != '[' || !line.IsValid(rawjson.Lenient...) {
		return []*message{parse(line)}, false
	}
	for _, element := range rawjson.Children(line) {
		messages = append(messages, parse(element))
		if len(messages) > maxBatch {
			break
		}
	}
	if len(messages) == 0 || len(messages) > maxBatch {
		return []*message{{fault: fmt.Errorf("a batch must hold 1 to %d messages", maxBatch)}}, false
	}
	return messages, true
}

// parse reads one message. Even in a faulty one it finds the id and the method, as far
// as the text can be read.
func parse(raw jsontext.Value) *message {
	m := new(message)
	for name, value := range rawjson.Children(raw) {
		switch {
		case name == "method":
			m.method = viewOf(value).Text()
		case name == "id" && (value.Kind() == '"' || value.Kind() == '0') && value.IsValid():
			m.id = value.Clone()
		}
	}
	m.Document, m.fault = acs.ReadDocument(raw)
	if refusal, ok := errors.AsType[*acs.Error](m.fault); ok {
		m.fault = errors.New(refusal.Data.Message)
	} else if m.fault == nil {
		m.fault = m.check()
	}
	// Some readers end a line at a carriage return, and would find other messages
	// inside this one. In strict JSON it can only be white space.
	m.JSON = bytes.ReplaceAll(m.JSON, []byte("\r"), []byte(" "))
	return m
}

// check refuses what the other side might read otherwise than Guardian does.
func (m *message) check() error {
	v := m.View
	params, result := v.Get("params"), v.Get("result")
	bodies := slices.DeleteFunc([]acs.Value{v.Get("method"), result, v.Get("error")}, acs.Value.IsZero)
	switch {
	case v.Get("jsonrpc").Text() != "2.0" || len(bodies) != 1 || m.method == "" && !v.Get("method").IsZero():
		return errors.New("it is not a JSON-RPC 2.0 message with exactly one of method, result and error")
	case m.id == nil && (m.method == "" || !v.Get("id").IsZero()):
		return errors.New("its id must be a string or a number")
	case isMisspelt(m.method):
		return errors.New("its method differs only in case or white space from one of MCP's")
	}
	faults := []error{
		checkCase(v, "jsonrpc", "id", "method", "params", "result", "error"),
		checkCase(params, "name", "arguments", "uri", "cursor", "requestId", "taskId", "inputRequests"),
		checkCase(params.Get("arguments")),
		checkCase(result, "tools", "content", "structuredContent", "serverInfo", "nextCursor",
			"resultType", "taskId", "inputRequests"),
	}
	for _, tool := range result.Get("tools").Elements() {
		faults = append(faults, checkCase(tool, "name"))
	}
	return cmp.Or(faults...)
}

// isMisspelt reports whether a lenient reader would take a method that Guardian
// does not know for one that it does.
func isMisspelt(method string) bool {
	return resembles(method, fold(strings.TrimSpace(method)), mcpMethods)
}

// resembles reports whether name differs from one of the known names, though its folded form does not.
func resembles(name, folded string, known []string) bool {
	return slices.ContainsFunc(known, func(k string) bool { return k != name && strings.ToLower(k) == folded })
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// checkCase refuses members that differ only in case from one another, or from a
// known name. Some readers would take the one for the other.
func checkCase(object acs.Value, known ...string) error {
	seen := map[string]bool{}
	for name := range object.Members() {
		folded := fold(name)
		if seen[folded] || resembles(name, folded, known) {
			return errors.New("a member differs only in case from another, or from one of MCP's")
		}
		seen[folded] = true
	}
	return nil
}

// viewOf returns the view of a JSON text, or no value if it has none.
func viewOf(raw jsontext.Value) acs.Value {
	d, _ := acs.ReadDocument(raw)
	return d.View
}

// jsonValue returns the view of a Go value.
func jsonValue(v any) acs.Value { return viewOf(encode(v)) }

func elements(array acs.Value) (all []acs.Value) {
	for _, element := range array.Elements() {
		all = append(all, element)
	}
	return all
}

type object = map[string]any

func textBlock(text string) object { return object{"type": "text", "text": text} }

// isLog reports whether m is JSON that does not try to be a message, though it may have an id.
func (m *message) isLog() bool {
	return !m.View.IsZero() && cmp.Or(m.View.Get("jsonrpc"), m.View.Get("result"), m.View.Get("error")).IsZero()
}

// contentFreeMethods are those that do nothing of note if they have no params.
var contentFreeMethods = []string{
	"ping", "notifications/initialized", "notifications/roots/list_changed",
	"notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed",
}

// isEmpty reports whether m, sent under a method, can neither act nor carry content.
func (m *message) isEmpty(method string) bool {
	for name, value := range m.View.Members() {
		isBlank := value.String() == "{}" || name == "params" && value.Kind() == acs.Null
		if name != "jsonrpc" && name != "id" && name != "method" && !isBlank {
			return false
		}
	}
	return slices.Contains(contentFreeMethods, method)
}
