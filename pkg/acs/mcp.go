package acs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	mcpPrefix       = "protocols/MCP/"
	pinnedMCPPrefix = "wrapped:mcp-"
	mcpToolsCall    = "tools/call"
)

// SplitMCP returns the MCP method that an ACS method wraps, and the MCP version
// if it pins one (section 3). The name is "" for any other method.
func SplitMCP(method string) (name, version string) {
	if name, ok := strings.CutPrefix(method, mcpPrefix); ok {
		return name, ""
	}
	if rest, ok := strings.CutPrefix(method, pinnedMCPPrefix); ok {
		if version, name, _ = strings.Cut(rest, "/"); version != "" {
			return name, version
		}
	}
	return "", ""
}

var (
	mcpMessageShape = all(
		exactCase("jsonrpc", "id", "method", "params", "result", "error"),
		object(members{
			"jsonrpc!": oneOf("2.0"), "id": rpcID, "method": text,
			"params": anyObject, "result": anyObject, "error": anyObject,
		}),
		mustBe("an MCP message with exactly one of method, result and error", func(v Value) bool {
			bodies := []Value{v.Get("method"), v.Get("result"), v.Get("error")}
			return len(slices.DeleteFunc(bodies, Value.IsZero)) == 1
		}),
	)
	mcpReplyShape = object(members{"id!": rpcID})
	mcpCallShape  = object(members{
		"id!":     rpcID,
		"params!": all(exactCase("name", "arguments"), object(members{"name!": text, "arguments": anyObject})),
	})
)

// exactCase refuses a member that differs from one of names only in case. Some
// MCP servers would take it for that member, and act on what was not judged.
func exactCase(names ...string) shape {
	return func(v Value) *flaw {
		for member := range v.Members() {
			for _, name := range names {
				if member != name && strings.EqualFold(member, name) {
					return (&flaw{problem: "must be spelt " + name}).under(member)
				}
			}
		}
		return nil
	}
}

// wrappedStep reads a payload that is an MCP request, notification or reply. A
// reply travels under the method of its request.
func (r *Request) wrappedStep() (*Step, error) {
	method, _ := SplitMCP(r.Method)
	message := withoutNulls(r.Payload)
	isReply, isCall := message.Get("method").IsZero(), method == mcpToolsCall

	check := mcpReplyShape
	if !isReply {
		check = object(members{"method": oneOf(method)})
		if isCall {
			check = all(check, mcpCallShape)
		}
	}
	if f := all(mcpMessageShape, check)(message); f != nil {
		return nil, f.refuse(CodeInvalidParams, "mcp_malformed", "payload")
	}

	step := &Step{Hook: MCP, Payload: message, Wrapped: true, MCPID: message.Get("id")}
	params, opaque := message.Get("params"), opaquePlaces(method, isReply)
	switch {
	case isReply:
		step.Fields = contentFields("/result", message.Get("result"), opaque)
		step.Fields = append(step.Fields, contentFields("/error", message.Get("error"), nil)...)
		if isCall {
			step.Hook = ToolCallResult
		}
	case isCall:
		step.Hook = ToolCallRequest
		step.Tool = Tool{Name: params.Get("name").Text()}
		step.Arguments = cmp.Or(params.Get("arguments"), Value{"{}"})
		for name, value := range step.Arguments.Members() {
			pointer := "/params/arguments/" + escapePointer(name)
			step.Fields = append(step.Fields, Field{Pointer: pointer, Name: name, Value: value, Bare: true})
		}
		others := params.With("name", Value{}).With("arguments", Value{})
		step.Fields = append(step.Fields, contentFields("/params", others, opaque)...)
	default:
		step.Fields = contentFields("/params", params, opaque)
	}
	return step, nil
}

// opaquePlaces returns where, in the params or the result of an MCP method, a server
// puts tokens that a client must give back unread: cursors, request states and task
// ids. They are often signed, and so look like secrets, but no model reads or writes
// them. A "*" stands for each element of an array.
func opaquePlaces(method string, isReply bool) []string {
	places := []string{"_meta io.modelcontextprotocol/related-task taskId"}
	lists := []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list"}
	isList := slices.Contains(lists, method)
	switch {
	case isList && isReply:
		return append(places, "nextCursor", "tasks * taskId")
	case isList:
		return append(places, "cursor")
	case method == "tools/call" && isReply:
		return append(places, "requestState", "taskId", "task taskId")
	case method == "tools/call" || method == "prompts/get" || method == "resources/read":
		return append(places, "requestState")
	case strings.HasPrefix(method, "tasks/") || strings.HasPrefix(method, "notifications/tasks"):
		return append(places, "taskId")
	case method == "subscriptions/listen" || method == "notifications/subscriptions/acknowledged":
		return append(places, "notifications taskIds *")
	}
	return places
}

// contentFields returns the members or elements of a container as fields, less the
// strings at the opaque places. One that holds such a place is split into its own parts.
func contentFields(pointer string, container Value, opaque []string) (fields []Field) {
	add := func(name, pattern string, value Value) {
		var below []string
		for _, place := range opaque {
			first, rest, isDeeper := strings.Cut(place, " ")
			switch {
			case first != pattern:
			case !isDeeper && value.Kind() == String:
				return
			case isDeeper && holds(value, rest):
				below = append(below, rest)
			}
		}
		at := pointer + "/" + escapePointer(name)
		if below == nil {
			fields = append(fields, Field{Pointer: at, Value: value, Bare: true})
			return
		}
		fields = append(fields, contentFields(at, value, below)...)
	}
	for name, member := range container.Members() {
		add(name, name, member)
	}
	for i, element := range container.Elements() {
		add(strconv.Itoa(i), "*", element)
	}
	return fields
}

// holds reports whether v has the first step of a place.
func holds(v Value, place string) bool {
	first, _, _ := strings.Cut(place, " ")
	if first == "*" {
		return v.Kind() == Array
	}
	return !v.Get(first).IsZero()
}

// withoutNulls returns an MCP message without params or arguments that are null.
// Some clients write that where MCP lets them leave the member out.
func withoutNulls(message Value) Value {
	params := message.Get("params")
	switch {
	case params.Kind() == Null:
		return message.With("params", Value{})
	case params.Get("arguments").Kind() == Null:
		return message.With("params", params.With("arguments", Value{}))
	}
	return message
}
