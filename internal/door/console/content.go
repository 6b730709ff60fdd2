package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A content is what is kept of a request.
type content struct {
	Arguments []field // of a call
	Others    []field // the rest of the payload

	Masked, Erased, NotRetained bool

	params acs.Value
}

// A field is a named value, in full.
type field struct {
	Name      string
	Value     acs.Value
	Untrusted *auditchain.Argument

	label string // the id of its provenance
}

// Text returns a string as it is, and any other value as JSON.
func (f field) Text() string {
	if f.Value.Kind() == acs.String {
		return f.Value.Text()
	}
	return indent(f.Value)
}

// Note says what the text alone would leave in doubt.
func (f field) Note() string {
	switch text := f.Value.Text(); {
	case f.Value.Kind() != acs.String:
		return string(f.Value.Kind())
	case text == "":
		return "empty text"
	case strings.Contains(text, "\n"):
		return count(strings.Count(text, "\n")+1, "line")
	case strings.TrimSpace(text) != text:
		return "with white space at an end"
	}
	return ""
}

// indent lays out JSON, unless that would multiply its size, as deep nesting does.
func indent(v acs.Value) string {
	text := jsontext.Value(v.Bytes())
	containers := strings.Count(v.String(), "[") + strings.Count(v.String(), "{")
	if containers > 200 || len(text) > inboxBytes || text.Indent(jsontext.WithIndent("  ")) != nil {
		return v.String()
	}
	return string(text)
}

// readContent takes apart stored params. It does not go by the hook's schema,
// which they may no longer fit once they are masked.
func readContent(r *auditchain.Receipt, params acs.Value) content {
	c := content{params: params, Masked: !params.Get(redact.MaskedMember).IsZero()}
	if params.IsZero() {
		c.Erased = !r.PayloadDigest.IsZero()
		c.NotRetained = !c.Erased && r.RequestID != ""
		return c
	}
	rest := params.Get("payload")
	c.Masked = c.Masked && strings.Contains(params.String(), secret.Hidden)
	addArgument := func(name string, value acs.Value, label string) {
		f := field{Name: name, Value: value, label: label}
		if i := slices.IndexFunc(r.Untrusted, func(a auditchain.Argument) bool { return a.Name == name }); i >= 0 {
			f.Untrusted = &r.Untrusted[i]
		}
		c.Arguments = append(c.Arguments, f)
	}
	switch {
	case r.Hook != acs.ToolCallRequest:
	case r.Method == acs.ToolCallRequest.Method():
		for name, wrapper := range rest.Get("arguments").Members() {
			addArgument(name, cmp.Or(wrapper.Get("value"), wrapper), wrapper.Get("provenance", "provenance_id").Text())
		}
		rest = rest.With("arguments", acs.Value{})
	default: // a wrapped MCP call
		for name, value := range rest.Get("params", "arguments").Members() {
			addArgument(name, value, "")
		}
		rest = rest.Get("params").With("arguments", acs.Value{})
		if rest.Get("name") == acs.Quote(r.Tool) {
			rest = rest.With("name", acs.Value{})
		}
	}
	for name, value := range rest.Members() {
		if name != "tool" || value != (acs.Value{}).With("name", acs.Quote(r.Tool)) { // The heading has that.
			c.Others = append(c.Others, field{Name: name, Value: value})
		}
	}
	if r.Hook == acs.ToolCallRequest {
		c.Others = append(c.Others, callContext(r, params.Get("metadata"))...)
	}
	return c
}

// callContext returns where and for whom a call runs, which an approval covers too.
func callContext(r *auditchain.Receipt, metadata acs.Value) []field {
	fields := []field{
		{Name: "cwd", Value: metadata.Get("cwd")},
		{Name: "workspace_path", Value: metadata.Get("workspace_path")},
		{Name: "environment", Value: metadata.Get("environment")},
	}
	// The heading has the user, unless the receipt has shortened the id.
	if user := metadata.Get("user_context", "user_id"); user.Text() != r.UserID {
		fields = append(fields, field{Name: "user_id", Value: user})
	}
	return slices.DeleteFunc(fields, func(f field) bool { return f.Value.IsZero() })
}

// Hidden reports whether c has a character that a reader would not see.
func (c content) Hidden() bool { return c.has(hasHidden) }

// RightToLeft reports whether a browser may show parts of c out of their order.
func (c content) RightToLeft() bool { return c.has(hasRightToLeft) }

func (c content) has(match func(string) bool) bool {
	return slices.ContainsFunc(slices.Collect(c.params.Strings()), match)
}

// Request returns all that is kept of the request, or "".
func (c content) Request() string { return indent(c.params) }

// preview returns the start of what a step carries.
func (c content) preview() string {
	const most = 240
	var parts []string
	add := func(name string, v acs.Value) {
		if len(parts) < most {
			parts = append(parts, clip(most, name+cmp.Or(v.Text(), v.String())))
		}
	}
	for _, f := range c.Arguments {
		add(f.Name+": ", f.Value)
	}
	for _, f := range c.Others {
		if value := f.Value.Get("value"); !value.IsZero() {
			add("", value)
		}
		for _, item := range f.Value.Elements() {
			if value := cmp.Or(item.Get("value"), item.Get("text")); !value.IsZero() {
				add("", value)
			}
		}
		if f.Name == "result" || f.Name == "error" { // of wrapped MCP
			add("", f.Value)
		}
	}
	if rows := strings.SplitN(strings.Join(parts, "\n"), "\n", 6); len(rows) > 5 {
		parts = append(rows[:5], "…")
	}
	return clip(most, strings.Join(parts, "\n"))
}

// passage returns the words around the first place where params have a value, or "".
func passage(params, value acs.Value) string {
	const margin = 160
	for sought := range value.Strings() {
		for text := range params.Get("payload").Strings() {
			before, after, found := strings.Cut(text, sought)
			if found && len(sought) > 3 {
				if len(before) > margin {
					before = "…" + strings.ToValidUTF8(before[len(before)-margin:], "")
				}
				return before + clip(margin, sought) + clip(margin, after)
			}
		}
		break // Only the first string is sought, because each search reads the whole payload.
	}
	return ""
}
