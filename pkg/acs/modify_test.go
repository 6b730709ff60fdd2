package acs_test

import (
	"errors"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

func TestModificationsApply(t *testing.T) {
	var (
		arguments = (*acs.Modifications).ApplyToArguments
		output    = (*acs.Modifications).ApplyToOutput
		payload   = (*acs.Modifications).ApplyToPayload
	)
	redact := func(path string) string { return `{"redactions":[{"path":"` + path + `","replacement":"x"}]}` }
	const (
		override = `{"parameter_overrides":{"n":2}}`
		content  = `{"modified_content":"x"}`
		plain    = `{"b":1.50,"a":"s"}`
		mcpCall  = `{"method":"tools/call","params":{"name":"t"}}`
	)
	for _, c := range []struct {
		apply                  func(*acs.Modifications, acs.Document) (acs.Document, error)
		changes, before, after string // after is "" if the changes do not fit
	}{
		{arguments, redact("/a"), plain, `{"b":1.50,"a":"x"}`},
		{arguments, redact("/arguments/a"), plain, `{"b":1.50,"a":"x"}`},
		{arguments, redact("/arguments/a/value"), plain, `{"b":1.50,"a":"x"}`},
		{arguments, redact("/arguments/a"), `{"a":1,"arguments":{"a":2}}`, ""},
		{arguments, redact(""), plain, ""},
		{arguments, override, plain, `{"b":1.50,"a":"s","n":2}`},
		{arguments, override, `"text"`, ""},
		{arguments, content, plain, ""},
		{output, redact("/outputs/0/value/a"), plain, `{"b":1.50,"a":"x"}`},
		{output, redact("/outputs"), plain, `"x"`},
		{output, redact("/outputs/1/value"), plain, ""},
		{output, content, plain, `"x"`},
		{output, override, plain, ""},
		{payload, redact("/content/0/value"), `{"content":[{"value":"s"}]}`, `{"content":[{"value":"x"}]}`},
		{payload, override, mcpCall, `{"method":"tools/call","params":{"name":"t","arguments":{"n":2}}}`},
		{payload, override, plain, ""},
		{payload, content, plain, ""},
	} {
		var m acs.Modifications
		if err := value(c.changes).Decode(&m); err != nil {
			t.Fatal(err)
		}
		got, err := c.apply(&m, read(t, c.before))
		if string(got.JSON) != c.after || errors.Is(err, acs.ErrCannotModify) != (c.after == "") {
			t.Errorf("%s in %s gave %s and %v, want %s", c.changes, c.before, got.JSON, err, c.after)
		}
	}
}
