package acs

import "strings"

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
		object(members{"jsonrpc!": oneOf("2.0"), "id": rpcID, "method": text, "params": anyObject, "result": anyObject, "error": anyObject}),
		mustBe("an MCP message with exactly one of method, result and error", func(v Value) bool {
			n := 0
			for name := range v.Members() {
				if name == "method" || name == "result" || name == "error" {
					n++
				}
			}
			return n == 1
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
		step.Fields = append(contentFields("/result", message.Get("result"), opaque), bareFields("/error", message.Get("error"))...)
		if isCall {
			step.Hook = ToolCallResult
		}
	case isCall:
		step.Hook = ToolCallRequest
		step.Tool = Tool{Name: params.Get("name").Text()}
		if step.Arguments = params.Get("arguments"); step.Arguments.IsZero() {
			step.Arguments = Value{"{}"}
		}
		for name, value := range step.Arguments.Members() {
			step.Fields = append(step.Fields, Field{Pointer: "/params/arguments/" + escapePointer(name), Name: name, Value: value, Bare: true})
		}
		step.Fields = append(step.Fields, contentFields("/params", params.With("name", Value{}).With("arguments", Value{}), opaque)...)
	default:
		step.Fields = contentFields("/params", params, opaque)
	}
	return step, nil
}
