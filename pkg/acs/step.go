package acs

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Step is a valid payload in one form for every hook, native or wrapped.
type Step struct {
	Hook    Hook
	Payload Value // as it was sent

	// Tool is set for a call and for a result, except for a wrapped MCP reply,
	// which names its call only by MCPID.
	Tool Tool
	// Arguments holds a call's arguments by name, without their wrappers.
	Arguments Value
	// Fields lists the content that the step carries.
	Fields []Field

	Wrapped bool  // the payload is an MCP message
	MCPID   Value // the JSON-RPC id of that message
	// Task is set by a Guardian that finds the message to be about the task of a call.
	// The step is then that call's result, and still an MCP message.
	Task bool
}

// A Tool identifies what an agent calls.
type Tool struct {
	Name     string `json:"name"`
	Provider string `json:"provider,omitempty"`
	Version  string `json:"version,omitempty"`
}

// A Field is one piece of content in a payload.
type Field struct {
	Pointer    string // where Value is in the payload (RFC 6901)
	Name       string // the argument's name, in a call
	Value      Value
	Provenance Value // its label, if it has one (section 7)
	Bare       bool  // the standard gives it no place for a label
}

// Step checks the payload of r against its method. The error is an [*Error].
func (r *Request) Step() (*Step, error) {
	hook := HookOf(r.Method)
	switch hook {
	case "":
		return nil, Errorf(CodeMethodNotFound, "method_unknown", "%s is not a step that this Guardian knows", r.Method)
	case MCP:
		return r.wrappedStep()
	}
	spec := hooks[hook]
	if f := spec.payload(r.Payload); f != nil {
		return nil, f.refuse(CodeInvalidParams, "payload_invalid", "payload")
	}
	step := &Step{Hook: hook, Payload: r.Payload, Fields: spec.fields(r.Payload)}
	if hook == ToolCallRequest || hook == ToolCallResult {
		tool := r.Payload.Get("tool")
		step.Tool = Tool{tool.Get("name").Text(), tool.Get("provider").Text(), tool.Get("version").Text()}
	}
	if hook == ToolCallRequest {
		step.Arguments = argumentsOf(step.Fields, len(r.Payload.Get("arguments").text))
	}
	return step, nil
}

// argumentsOf returns the object of those fields that have a wrapper. They are in
// canonical order, and come to size bytes at most.
func argumentsOf(fields []Field, size int) Value {
	var arguments strings.Builder
	arguments.Grow(size)
	arguments.WriteByte('{')
	for _, field := range fields {
		if field.Bare {
			continue
		}
		if arguments.Len() > 1 {
			arguments.WriteByte(',')
		}
		var scratch [64]byte
		quoted, _ := jsontext.AppendQuote(scratch[:0], field.Name) // it came from valid JSON
		arguments.Write(quoted)
		arguments.WriteByte(':')
		arguments.WriteString(field.Value.text)
	}
	arguments.WriteByte('}')
	return Value{arguments.String()}
}

func (spec hookSpec) fields(payload Value) []Field {
	if spec.data == nil && spec.bare == nil {
		return contentFields("", payload, nil)
	}
	fields := make([]Field, 0, 4)
	for _, member := range spec.data {
		member, many := strings.CutSuffix(member, "*")
		data := payload.Get(member)
		if !many {
			fields = appendWrapped(fields, Field{Pointer: "/" + member + "/value"}, data)
			continue
		}
		for name, wrapper := range data.Members() {
			pointer := "/" + member + "/" + escapePointer(name) + "/value"
			fields = appendWrapped(fields, Field{Pointer: pointer, Name: name}, wrapper)
		}
		for i, wrapper := range data.Elements() {
			fields = appendWrapped(fields, Field{Pointer: "/" + member + "/" + strconv.Itoa(i) + "/value"}, wrapper)
		}
	}
	for _, member := range spec.bare {
		if value := payload.Get(member); !value.IsZero() {
			fields = append(fields, Field{Pointer: "/" + member, Value: value, Bare: true})
		}
	}
	return fields
}

// appendWrapped adds field with the content of a {value, provenance} wrapper, if it has any.
func appendWrapped(fields []Field, field Field, wrapper Value) []Field {
	field.Value, field.Provenance = wrapper.Get("value"), wrapper.Get("provenance")
	if field.Value.IsZero() {
		return fields
	}
	return append(fields, field)
}

// ToolCall returns the payload of a [ToolCallRequest] with unlabelled arguments.
func ToolCall(tool string, arguments map[string]any) map[string]any {
	wrapped := make(map[string]any, len(arguments))
	for name, value := range arguments {
		wrapped[name] = map[string]any{"value": value}
	}
	return map[string]any{"tool": Tool{Name: tool}, "arguments": wrapped}
}
