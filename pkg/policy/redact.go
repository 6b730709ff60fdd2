package policy

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// A redactor hides what its finders find, and lists the redactions for that.
// It gives up when its context ends or its memory runs out.
type redactor struct {
	e          *evaluation
	finders    []finder
	memory     budget
	redactions []acs.Redaction
}

func (r *redactor) hide(text string) string {
	var spans []secret.Span
	for _, find := range r.finders {
		spans = append(spans, find(r.e, text)...)
	}
	return secret.Hide(text, spans)
}

// redact returns the field's value with everything hidden.
//
// A redaction replaces one value by a string, so each points at a string. Only
// a match in a member's name needs more: the whole field becomes JSON text.
func (r *redactor) redact(field acs.Field) acs.Value {
	first, inName := len(r.redactions), false
	var out bytes.Buffer
	in := jsontext.NewDecoder(bytes.NewBuffer(field.Value.Bytes()))
	encoder := jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true))
	for r.memory >= 0 && r.e.ctx.Err() == nil {
		token, err := in.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() == '"' {
			text := token.String()
			if hidden := r.hide(text); hidden != text {
				token = jsontext.String(hidden)
				container, position := in.StackIndex(in.StackDepth())
				inName = inName || container == '{' && position%2 == 1
				r.add(field.Pointer+string(in.StackPointer()), hidden)
			}
		}
		_ = encoder.WriteToken(token) // it was read as valid
	}

	text := bytes.TrimSpace(out.Bytes())
	if inName {
		r.redactions = r.redactions[:first]
		r.add(field.Pointer, string(text))
		return acs.Quote(string(text))
	}
	value, _ := acs.Parse(text) // it is cut short only if the redactor gave up
	return value
}

func (r *redactor) add(path, replacement string) {
	r.memory -= budget(4 * (len(path) + len(replacement))) // the answer holds it several times over
	r.redactions = append(r.redactions, acs.Redaction{Path: path, Replacement: replacement})
}
