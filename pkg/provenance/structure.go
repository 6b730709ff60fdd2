package provenance

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// Tools return records, and an outsider usually writes only some text inside
// one: the body of a message, the subject of a payment. This file finds the
// fields, also where a tool has printed them as JSON, Python or YAML. Text that
// does not follow one of those forms throughout has no fields.

// A field is one scalar in structured content, or the name of one.
type field struct {
	heading
	text string
	key  bool // it is a member's name
}

// A heading is the name of the nearest member above a field. A million fields can share one, so
// its role is worked out once.
type heading struct {
	name string
	role role
}

func newHeading(name string) heading { return heading{name, roleOf(name)} }

// leaves calls visit for each string, number and member name in v.
func leaves(v acs.Value, visit func(field)) {
	in := jsontext.NewDecoder(bytes.NewBuffer(v.Bytes()))
	names := make([]heading, 1, 8) // by depth
	for {
		t, err := in.ReadToken()
		if err != nil {
			return
		}
		depth := in.StackDepth()
		container, position := in.StackIndex(depth)
		switch kind := t.Kind(); {
		case kind == '{' || kind == '[':
			names = append(names[:depth], names[depth-1])
		case kind == '"' && container == '{' && position%2 == 1:
			names[depth] = newHeading(t.String())
			visit(field{text: names[depth].name, key: true})
		case kind == '"' || kind == '0':
			visit(field{heading: names[depth], text: t.String()})
		}
	}
}

// maxFields bounds the work on printed text. With more, all of it is prose.
const maxFields = 1 << 17

// fieldsOf returns the fields of text, or nil if it is not structured.
func fieldsOf(text string) []field {
	text = strings.TrimSpace(text)
	if literalStart.MatchString(text[:min(len(text), 64)]) {
		return literalFields(text)
	}
	if fields := yamlFields(text); fields != nil {
		return fields
	}
	return listFields(text)
}

var literalStart = regexp.MustCompile(`\A(?:[{[]|\w+\(\w+=)`)

// literalFields reads JSON, or the like as Python prints it.
func literalFields(text string) (fields []field) {
	name, afterScalar := heading{}, false
	for text != "" {
		var scalar string
		switch c := text[0]; {
		case strings.IndexByte(" \t\r\n{}[]()<>,:=", c) >= 0:
			if (c == ':' || c == '=') && afterScalar {
				name = newHeading(fields[len(fields)-1].text)
				fields[len(fields)-1].heading = heading{}
			}
			text, afterScalar = text[1:], afterScalar && c <= ' '
			continue
		case afterScalar || len(fields) > maxFields:
			return nil
		case c == '"' || c == '\'':
			var closed bool
			if scalar, text, closed = unquote(text, true); !closed {
				return nil
			}
		default:
			end := strings.IndexAny(text, " \t\r\n{}[]()<>,:='\"")
			if end < 0 {
				return nil
			}
			scalar, text = text[:end], text[end:]
		}
		fields, afterScalar = append(fields, field{heading: name, text: scalar}), true
	}
	return fields
}

// unquote reads the string that text starts with. Without escapes, a doubled
// quote stands for one.
func unquote(text string, escapes bool) (content, rest string, closed bool) {
	var out strings.Builder
	quote := text[0]
	for text = text[1:]; text != ""; {
		switch c := text[0]; {
		case c == quote && !escapes && len(text) > 1 && text[1] == quote:
			out.WriteByte(c)
			text = text[2:]
		case c == quote:
			return out.String(), text[1:], true
		case c == '\\' && escapes && strings.HasPrefix(text, "\\\n"): // YAML folds a line
			text = strings.TrimLeft(text[2:], " ")
		case c == '\\' && escapes && len(text) > 1:
			r, _, tail, err := strconv.UnquoteChar(text, quote)
			if err != nil {
				r, tail = rune(text[1]), text[2:]
			}
			out.WriteRune(r)
			text = tail
		default:
			out.WriteByte(c)
			text = text[1:]
		}
	}
	return "", "", false
}

var yamlLine = regexp.MustCompile(`\A( *)((?:-(?: +|\z))*)(?:([^\s'":][^":]{0,99}|'[^']{1,100}'):(?: +|\z))?`)

// yamlFields reads block YAML as a program prints it.
func yamlFields(text string) (fields []field) {
	name, entries := heading{}, 0
	for ; text != ""; text, entries = strings.TrimLeft(text, "\r\n"), entries+1 {
		head := before(text[:min(len(text), 256)], "\n")
		m := yamlLine.FindStringSubmatch(strings.TrimSuffix(head, "\r"))
		isSentence := strings.Count(m[3], " ") > 3 && readsAsSentence(m[3])
		if m[2] == "" && m[3] == "" || isSentence || len(fields) > maxFields {
			return nil
		}
		indent := len(m[1])
		if m[3] != "" {
			name, indent = newHeading(strings.Trim(m[3], "'")), indent+len(m[2])
			fields = append(fields, field{text: name.name})
		}
		var scalar string
		scalar, text = yamlScalar(text[len(m[0]):], indent)
		if scalar != "" {
			fields = append(fields, field{heading: name, text: scalar})
		}
	}
	if entries == 1 && name.name != "" {
		return nil // one line with a colon is a sentence as likely as a record
	}
	return fields
}

// yamlScalar reads the value of an entry, which goes on through deeper lines.
func yamlScalar(text string, indent int) (scalar, rest string) {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		scalar, rest, closed := unquote(text, text[0] == '"')
		if closed && (rest == "" || rest[0] == '\n' || rest[0] == '\r') {
			return scalar, rest
		}
		return "", "?" // no entry starts so
	}
	end := 0
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " ")
		blank := strings.TrimSpace(line) == ""
		if end == 0 && blank || end > 0 && !blank && len(line)-len(content) <= indent {
			break
		}
		end += len(line)
	}
	return strings.TrimSpace(text[:end]), text[end:]
}

// listFields reads one name or value to a line, perhaps after a caption.
func listFields(text string) (fields []field) {
	captioned, sentences := false, 0
	for line := range strings.Lines(text) {
		caption, item, ok := strings.Cut(line, ": ")
		if !ok {
			caption, item = "", line
		}
		item = strings.TrimSpace(item)
		if !isBrief(line) || readsAsSentence(item) || len(fields) > maxFields {
			return nil
		}
		if strings.TrimRight(item, ".!?:") != item {
			sentences++ // or a name such as Acme Ltd.
		}
		if ok {
			captioned = true
			fields = append(fields, field{text: caption})
		}
		fields = append(fields, field{heading: newHeading(caption), text: item})
	}
	if 3*sentences > len(fields) || len(fields) < 2 && !captioned && strings.Contains(text, " ") {
		return nil
	}
	return fields
}

// isBrief reports whether text is short enough to be a name or an address.
func isBrief(text string) bool {
	return len(text) <= 200 && strings.Count(text, " ") < 14 && !strings.Contains(strings.TrimSpace(text), "\n")
}

// readsAsSentence reports whether text reads as a sentence: most of its words are in lower case.
func readsAsSentence(text string) bool {
	words, lower := 0, 0
	for w := range strings.FieldsSeq(text) {
		words++
		if 'a' <= w[0] && w[0] <= 'z' && !slices.Contains(particles, w) {
			lower++
		}
	}
	return words > 2 && 2*lower >= words
}

// particles are the small words that stand in lower case within a name.
var particles = set("of the and at on by with de la le les du des del di da van von der am")
