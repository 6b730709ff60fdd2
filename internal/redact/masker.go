package redact

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// A masker copies JSON, and hides the masked and the secret values on the way.
type masker struct {
	masks   []Mask
	detect  func(string) string // nil if only the masks apply
	program string              // what a list of arguments is given to, if the list does not start with it

	in       *jsontext.Decoder
	out      *jsontext.Encoder
	path     []string
	previous string // the string value just before
	hidden   []string
}

// rewrite ignores errors: v is valid, and a failure to write leaves text that
// does not parse.
func (m *masker) rewrite(v acs.Value) []byte {
	var out bytes.Buffer
	m.in, m.out = jsontext.NewDecoder(bytes.NewBuffer(v.Bytes())), jsontext.NewEncoder(&out)
	m.value(false, "", nil)
	return out.Bytes()
}

// value copies the next value, which has the given name. If it is an element of a list,
// command holds the elements before it.
func (m *masker) value(hide bool, name string, command *secret.Command) {
	hide = hide || slices.ContainsFunc(m.masks, func(mask Mask) bool { return mask.covers(m.path) })
	token, _ := m.in.ReadToken()
	kind, text := token.Kind(), ""
	if kind == '"' || kind == '0' {
		text = token.String()
		if hide {
			token, m.hidden = jsontext.String(secret.Hidden), append(m.hidden, text)
		} else if m.detect != nil {
			if masked := m.withoutSecrets(name, text, command); masked != text {
				token = jsontext.String(masked)
			}
		}
	}
	m.previous = text
	_ = m.out.WriteToken(token)
	if kind != '{' && kind != '[' {
		return
	}

	command = nil
	if kind == '[' {
		command = new(secret.Command)
		if name == "args" {
			command.Next(m.program)
		}
	}
	for i := 0; !strings.ContainsRune("]}\x00", rune(m.in.PeekKind())); i++ {
		step, childName := strconv.Itoa(i), name
		if kind == '{' {
			step = m.name(i)
			childName = step
		}
		switch {
		case kind == '[' && strings.HasPrefix(m.previous, "-"): // ["--token", ...]
			childName = m.previous
		case step == "value" && secret.MayBeName(m.previous): // {"name": "DB_PASSWORD", "value": ...}
			childName = m.previous
		case step == "value": // the standard wraps each argument so
			childName = name
		}
		m.path = append(m.path, step)
		m.value(hide || m.detect != nil && secret.IsName(childName), childName, command)
		m.path = m.path[:len(m.path)-1]
	}
	token, _ = m.in.ReadToken()
	_ = m.out.WriteToken(token)
	m.previous = ""
}

// withoutSecrets returns a string or a number less what its name, its place in a command
// or its own form shows to be secret.
func (m *masker) withoutSecrets(name, text string, command *secret.Command) string {
	if command != nil {
		if start, isPassword := command.Next(text); isPassword {
			m.hidden = append(m.hidden, text[start:])
			return m.detect(text[:start]) + secret.Hidden
		}
	}
	if secret.IsValueOf(name, text) {
		m.hidden = append(m.hidden, text)
		return secret.Hidden
	}
	return m.detect(text)
}

// name copies the name of an object's member i, and returns it as it was.
func (m *masker) name(i int) string {
	token, _ := m.in.ReadToken()
	name := token.String()
	if m.detect != nil {
		if masked := m.detect(name); masked != name {
			token = jsontext.String(fmt.Sprint(masked, i)) // names must stay distinct
		}
	}
	_ = m.out.WriteToken(token)
	return name
}

// mustRewrite is rewrite for a value that is not a whole request.
func (m *masker) mustRewrite(v acs.Value) acs.Value {
	hidden, err := acs.Parse(m.rewrite(v))
	if err != nil {
		panic("a value could not be masked") // The panic denies the step.
	}
	return hidden
}
