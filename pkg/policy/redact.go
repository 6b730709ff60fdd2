package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// A redactor hides what its finders find, and lists the redactions for that.
// It gives up when its context ends or its memory runs out.
//
// A redaction replaces one value by a string (section 6.3). For a match in a string, it
// points at that string. For a match in a member's name, it points at the object that has
// the member, and its replacement is the JSON text of that object with the name hidden.
type redactor struct {
	e          *evaluation
	finders    []finder
	memory     budget
	redactions []acs.Redaction

	root string   // the pointer to where the work began
	path []string // the steps from there to the value at hand
}

// redactStep hides what is found in the step's content, and returns the new value of each
// of its Fields. It also reports whether it found something in the name of an argument,
// which no modification can change.
func (r *redactor) redactStep() (values []acs.Value, inArgumentName bool) {
	step := r.e.Step
	var parts []string // of an MCP message, with a match in the names that lead to a field
	for _, field := range step.Fields {
		name := field.Name
		if step.Wrapped && name == "" {
			path := slices.Collect(jsontext.Pointer(field.Pointer).Tokens())
			name = path[len(path)-1]
			if slices.ContainsFunc(path[1:], r.findsIn) && !slices.Contains(parts, path[0]) {
				parts = append(parts, path[0])
			}
		}
		values = append(values, r.redact(field.Pointer, name, field.Value))
		inArgumentName = inArgumentName || r.findsIn(field.Name)
	}
	if step.Hook == acs.ToolCallRequest {
		return values, inArgumentName || parts != nil
	}
	for _, part := range parts {
		pointer := "/" + part
		r.redactions = slices.DeleteFunc(r.redactions, func(earlier acs.Redaction) bool {
			return strings.HasPrefix(earlier.Path, pointer+"/")
		})
		r.redact(pointer, "", step.Payload.Get(part))
	}
	return values, false
}

func (r *redactor) findsIn(name string) bool { return r.hide("", name) != name }

// redact returns v, which is at pointer and has the given name, with everything hidden.
func (r *redactor) redact(pointer, name string, v acs.Value) acs.Value {
	r.root = pointer
	text := r.value(name, v)
	if text == v.String() {
		return v
	}
	value, err := acs.Parse([]byte(text))
	if err != nil {
		r.memory = -1 // the step is denied
	}
	return value
}

// value returns the JSON text of v, which has the given name, with everything hidden.
func (r *redactor) value(name string, v acs.Value) string {
	if r.memory < 0 || r.e.ctx.Err() != nil {
		return v.String()
	}
	switch v.Kind() {
	case acs.String:
		text := v.Text()
		if hidden := r.hide(name, text); hidden != text {
			r.add(hidden)
			return acs.Quote(hidden).String()
		}
	case acs.Array:
		return r.array(name, v)
	case acs.Object:
		if v.BigNumber() == "" {
			return r.object(name, v)
		}
	}
	return v.String()
}

func (r *redactor) child(step, name string, v acs.Value) string {
	r.path = append(r.path, step)
	text := r.value(name, v)
	r.path = r.path[:len(r.path)-1]
	return text
}

func (r *redactor) array(name string, v acs.Value) string {
	first := len(r.redactions)
	var elements []string
	for i, element := range v.Elements() {
		elements = append(elements, r.child(strconv.Itoa(i), name, element))
	}
	if len(r.redactions) == first {
		return v.String()
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// A redactedMember is a member of an object, with its value as JSON text.
type redactedMember struct {
	name, value string
	renamed     bool
}

func (r *redactor) object(label string, v acs.Value) string {
	first := len(r.redactions)
	var members []redactedMember
	for name, value := range v.Members() {
		// In {"name": "DB_PASSWORD", "value": ...}, the first member names the second.
		// Without such a member, "value" goes by the name of its object.
		valueName := name
		switch name {
		case "name", "key":
			label = value.Text()
		case "value":
			valueName = label
		}
		hidden := r.hide("", name)
		members = append(members, redactedMember{hidden, r.child(name, valueName, value), hidden != name})
	}
	renamed := slices.ContainsFunc(members, func(m redactedMember) bool { return m.renamed })
	if !renamed && len(r.redactions) == first {
		return v.String()
	}

	text := objectText(members)
	if renamed { // this redaction takes the place of those inside the object
		r.redactions = r.redactions[:first]
		r.add(text)
	}
	return text
}

// objectText returns the JSON text of an object. It numbers hidden names to keep them distinct.
func objectText(members []redactedMember) string {
	taken := map[string]bool{}
	for _, m := range members {
		if !m.renamed {
			taken[m.name] = true
		}
	}
	texts := make([]string, len(members))
	number := 1
	for i, m := range members {
		name := m.name
		for m.renamed && taken[name] {
			number++
			name = fmt.Sprint(m.name, " ", number)
		}
		taken[name] = true
		texts[i] = acs.Quote(name).String() + ":" + m.value
	}
	return "{" + strings.Join(texts, ",") + "}"
}

// hide returns text with a stand-in for each line of each match. The other lines thus keep
// their numbers, by which an agent may edit the file that it was shown.
func (r *redactor) hide(name, text string) string {
	var spans []secret.Span
	for _, find := range r.finders {
		for _, span := range find(r.e, name, text) {
			for line := range strings.Lines(text[span.Start:span.End]) {
				if length := len(strings.TrimRight(line, "\r\n")); length > 0 {
					spans = append(spans, secret.Span{Start: span.Start, End: span.Start + length})
				}
				span.Start += len(line)
			}
		}
	}
	return secret.Hide(text, spans)
}

// add lists a redaction of the value at hand.
func (r *redactor) add(replacement string) {
	pointer := jsontext.Pointer(r.root)
	for _, step := range r.path {
		pointer = pointer.AppendToken(step)
	}
	r.memory -= budget(4 * (len(pointer) + len(replacement))) // the answer holds it several times over
	r.redactions = append(r.redactions, acs.Redaction{Path: string(pointer), Replacement: replacement})
}
