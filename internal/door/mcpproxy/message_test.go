package mcpproxy

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// FuzzRead checks that a lax reader, which ignores case and takes the last of
// repeated members, finds in what is forwarded just what was judged.
func FuzzRead(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1e3}}}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","Name":"b"}}`)
	f.Add("[{\"jsonrpc\":\"2.0\",\"method\":\"a\"},\r{\"jsonrpc\":\"2.0\",\"id\":9007199254740993,\"result\":{}},1]\n\n{\"id\":")
	f.Fuzz(func(t *testing.T, input string) {
		for line, err := range lines(strings.NewReader(input)) {
			if err != nil {
				continue
			}
			messages, _ := split(line)
			for _, m := range messages {
				(&request{message: m, answer: func(reply jsontext.Value) {
					if !reply.IsValid() {
						t.Errorf("the refusal %q is not JSON", reply)
					}
				}}).refuse(codeInvalid, errTooLarge)
				if m.fault != nil {
					continue
				}
				var lax struct {
					Method string
					Params struct{ Name, Arguments json.RawMessage }
				}
				if !json.Valid(m.JSON) || bytes.ContainsAny(m.JSON, "\r\n") {
					t.Fatalf("%q is not one line of JSON", m.JSON)
				}
				_ = json.Unmarshal(m.JSON, &lax) // params need not be an object
				if params := m.View.Get("params"); lax.Method != m.method || viewOf([]byte(lax.Params.Name)) != params.Get("name") ||
					viewOf([]byte(lax.Params.Arguments)) != params.Get("arguments") {
					t.Errorf("%s was judged as %s", m.JSON, m.View)
				}
			}
		}
	})
}

func TestChangesThatCannotBeMadeFail(t *testing.T) {
	reply := parse([]byte(`{"jsonrpc":"2.0","id":1,"result":{"content":["a"]}}`))
	redact := func(paths ...string) (m acs.Modifications) {
		for _, path := range paths {
			m.Redactions = append(m.Redactions, acs.Redaction{Path: path, Replacement: "{}"})
		}
		return m
	}
	for _, changes := range []acs.Modifications{
		{Content: new("text")}, {Overrides: map[string]acs.Value{"a": acs.Quote("b")}},
		redact("/id"), redact(""), redact("/result/absent"), redact("/result/content/1"), redact("/result/content/0/deeper"),
		redact("/result/content", "/result/content/0"), redact("/result/content/0", "/result/content"),
	} {
		if line, err := modify(reply.Document, acs.Result{Modifications: &changes}); err == nil {
			t.Errorf("%+v gave %s", changes, line.JSON)
		}
	}
}

func TestNameOf(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @scope/server@1.2.3 /home":         "@scope/server",
		"uvx mcp-server-git==2.0":                  "mcp-server-git",
		"docker run -i -e TOKEN ghcr.io/a/mcp:1.0": "ghcr.io/a/mcp",
		"env A=b /usr/bin/python3.12 -m notes":     "notes",
		"/opt/mail-server --stdio":                 "/opt/mail-server",
		"node":                                     "node",
	} {
		if got := NameOf(strings.Fields(command)); got != want {
			t.Errorf("%s is named %q, not %q", command, got, want)
		}
	}
}
