package acs_test

import (
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// mcpStep reads a message, given without its jsonrpc member, under an MCP method.
func mcpStep(prefix, method, members string) (*acs.Step, error) {
	return request(prefix+method, value(`{"jsonrpc":"2.0",`+members+`}`)).Step()
}

func TestSplitMCP(t *testing.T) {
	for method, want := range map[string][2]string{
		"protocols/MCP/tools/call":          {"tools/call", ""},
		"wrapped:mcp-2025-06-18/tools/call": {"tools/call", "2025-06-18"},
		"wrapped:a2a-1/send":                {},
		"steps/toolCallRequest":             {},
	} {
		if name, version := acs.SplitMCP(method); [2]string{name, version} != want {
			t.Errorf("%s: got %q, %q", method, name, version)
		}
	}
}

var wrapped = []struct {
	method, members             string
	hook                        acs.Hook
	id, tool, arguments, fields string
}{
	{
		"tools/call", `"id":7,"method":"tools/call","params":{"name":"send","arguments":{"to/cc":["a"],"body":{"value":1}},"_meta":{}}`,
		acs.ToolCallRequest, `7`, "send", `{"to/cc":["a"],"body":{"value":1}}`, "/params/arguments/body- /params/arguments/to~1cc- /params/_meta-",
	},
	{"tools/call", `"id":"7","method":"tools/call","params":{"name":"pwd"}`, acs.ToolCallRequest, `"7"`, "pwd", `{}`, ""},
	{"tools/call", `"id":7.0,"result":{"content":[],"isError":false}`, acs.ToolCallResult, `7`, "", ``, "/result/content- /result/isError-"},
	{"tools/call", `"id":7,"error":{"code":-1,"message":"no"}`, acs.ToolCallResult, `7`, "", ``, "/error/code- /error/message-"},
	{"prompts/get", `"id":1,"method":"prompts/get","params":{"name":"p","arguments":{}}`, acs.MCP, `1`, "", ``, "/params/arguments- /params/name-"},
	{"resources/read", `"id":1,"result":{"contents":[{"text":"hi"}]}`, acs.MCP, `1`, "", ``, "/result/contents-"},
	{"notifications/initialized", `"method":"notifications/initialized"`, acs.MCP, ``, "", ``, ""},
}

func TestWrappedStep(t *testing.T) {
	for _, prefix := range []string{"protocols/MCP/", "wrapped:mcp-2025-06-18/"} {
		for _, tt := range wrapped {
			step := must(mcpStep(prefix, tt.method, tt.members))
			if !step.Wrapped || step.Hook != tt.hook || step.MCPID != value(tt.id) || step.Tool.Name != tt.tool ||
				step.Arguments != value(tt.arguments) || fieldsOf(t, step) != tt.fields {
				t.Errorf("%s%s: got %+v", prefix, tt.method, step)
			}
			for _, field := range step.Fields {
				if field.Name != "" && step.Arguments.Get(field.Name) != field.Value {
					t.Errorf("%s is not the argument %s", field.Pointer, field.Name)
				}
			}
		}
	}
}

func TestWrappedStepRefuses(t *testing.T) {
	const call = `"id":1,"method":"tools/call"`
	for _, tt := range []struct{ method, members, want string }{
		{"ping", `"id":1`, "exactly one of"},
		{"ping", `"id":1,"result":{},"error":{}`, "exactly one of"},
		{"ping", `"id":1,"method":"ping","result":{}`, "exactly one of"},
		{"ping", `"id":null,"method":"ping"`, "/id must be a string or a number"},
		{"ping", `"id":1,"method":null`, "/method must be a string"},
		{"ping", `"id":1,"method":"ping","params":[]`, "/params must be an object"},
		{"ping", `"result":{}`, "/id is required"},
		{"ping", `"id":1,"result":"text"`, "/result must be an object"},
		{"ping", `"id":1,"error":"text"`, "/error must be an object"},
		{"ping", call + `,"params":{"name":"a"}`, "/method must be ping"},
		{"ping", `"id":1,"result":{},"Method":"tools/call"`, "/Method must be spelt method"},
		{"tools/call", `"id":1,"method":"ping","params":{"name":"a"}`, "/method must be tools/call"},
		{"tools/call", `"method":"tools/call","params":{"name":"a"}`, "/id is required"},
		{"tools/call", call, "/params is required"},
		{"tools/call", call + `,"params":{}`, "/params/name is required"},
		{"tools/call", call + `,"params":{"name":["a"]}`, "/params/name must be a string"},
		{"tools/call", call + `,"params":{"name":"a","arguments":"{}"}`, "/params/arguments must be an object"},
		{"tools/call", call + `,"params":{"name":"a","NAME":"b"}`, "/params/NAME must be spelt name"},
		{"tools/call", call + `,"params":{"name":"a","argumentſ":{}}`, "must be spelt arguments"},
		{"tools/call", call + `,"params":{"name":"a"},"Params":{"name":"b"}`, "/Params must be spelt params"},
	} {
		_, err := mcpStep("protocols/MCP/", tt.method, tt.members)
		wantRefusal(t, err, acs.CodeInvalidParams, tt.want)
	}
	for payload, want := range map[string]string{
		fullPayloads[acs.ToolCallRequest]:      "/jsonrpc is required",
		`{"jsonrpc":"1.0","id":1,"result":{}}`: "/jsonrpc must be 2.0",
	} {
		_, err := request("protocols/MCP/tools/call", value(payload)).Step()
		wantRefusal(t, err, acs.CodeInvalidParams, want)
	}
}
