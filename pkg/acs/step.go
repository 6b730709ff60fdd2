package acs

import (
	"strconv"
	"strings"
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
		var arguments objectBuilder
		for _, field := range step.Fields {
			if !field.Bare {
				arguments.add(field.Name, field.Value)
			}
		}
		step.Arguments = arguments.value()
	}
	return step, nil
}

func (spec hookSpec) fields(payload Value) []Field {
	if spec.data == nil && spec.bare == nil {
		return bareFields("", payload)
	}
	var fields []Field
	unwrap := func(pointer, name string, wrapper Value) {
		if value := wrapper.Get("value"); !value.IsZero() {
			fields = append(fields, Field{Pointer: pointer + "/value", Name: name, Value: value, Provenance: wrapper.Get("provenance")})
		}
	}
	for _, member := range spec.data {
		member, many := strings.CutSuffix(member, "*")
		data := payload.Get(member)
		if !many {
			unwrap("/"+member, "", data)
			continue
		}
		for name, wrapper := range data.Members() {
			unwrap("/"+member+"/"+escapePointer(name), name, wrapper)
		}
		for i, wrapper := range data.Elements() {
			unwrap("/"+member+"/"+strconv.Itoa(i), "", wrapper)
		}
	}
	for _, member := range spec.bare {
		if value := payload.Get(member); !value.IsZero() {
			fields = append(fields, Field{Pointer: "/" + member, Value: value, Bare: true})
		}
	}
	return fields
}

// bareFields returns each member of the object at pointer as a field.
func bareFields(pointer string, object Value) []Field {
	var fields []Field
	for name, value := range object.Members() {
		fields = append(fields, Field{Pointer: pointer + "/" + escapePointer(name), Value: value, Bare: true})
	}
	return fields
}

// ToolCall returns the payload of a [ToolCallRequest] with unlabelled arguments.
func ToolCall(tool string, arguments map[string]any) map[string]any {
	wrapped := make(map[string]any, len(arguments))
	for name, value := range arguments {
		wrapped[name] = map[string]any{"value": value}
	}
	return map[string]any{"tool": Tool{Name: tool}, "arguments": wrapped}
}
