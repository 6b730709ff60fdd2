package redact

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// A Mask says what to hide in a stored request: every member of some name, or
// what is at a JSON pointer.
type Mask struct {
	name string
	path []string // from the params down; "*" is any one step
}

// ParseMask reads a name, or a pointer into the payload or from /metadata.
func ParseMask(text string) (Mask, error) {
	pointer, isPointer := strings.CutPrefix(text, "/")
	if pointer == "" || isPointer && !jsontext.Pointer(text).IsValid() {
		return Mask{}, errors.New("it must be an argument's name, such as card, " +
			"or a JSON pointer, such as /outputs/*/value")
	}
	if !isPointer {
		return Mask{name: text}, nil
	}
	path := slices.Collect(jsontext.Pointer(text).Tokens())
	if path[0] != "metadata" && path[0] != "payload" {
		path = slices.Insert(path, 0, "payload")
	}
	return Mask{path: path}, nil
}

// covers reports whether m names the place at path itself.
func (m Mask) covers(path []string) bool {
	if m.path != nil {
		return slices.EqualFunc(m.path, path, func(want, got string) bool { return want == got || want == "*" })
	}
	// The payload's own members, and the tool's, are the standard's and no arguments.
	return len(path) > 2 && path[0] == "payload" && path[1] != "tool" && strings.EqualFold(m.name, path[len(path)-1])
}

// maskParams hides every string and number in the masked places of params. Unless
// detect is nil it also hides those under a telling name, and passes all other
// strings, numbers and names through detect, which is [secret.Mask] or
// [secret.MaskCredentials]. It returns the result and the values that it took out whole.
func maskParams(params acs.Value, masks []Mask, detect func(string) string) (acs.Value, []string) {
	if len(masks) == 0 && (detect == nil || !mayHoldSecret(params, detect)) {
		return params, nil
	}
	m := masker{masks: masks, detect: detect, program: programOf(params)}
	shown, err := acs.Parse(m.rewrite(params))
	if err != nil {
		return acs.Value{}.With("payload", acs.Quote(secret.Hidden)), m.hidden
	}

	var tokens []string
	for _, value := range m.hidden {
		if len(tokens) < maxEchoes && looksLikeToken(value) && !slices.Contains(tokens, value) {
			tokens = append(tokens, value)
		}
	}
	if tokens != nil {
		payload := shown.Get("payload")
		shown = shown.With("payload", payload.Rewrite(func(text string) string {
			for _, token := range tokens {
				text = strings.ReplaceAll(text, token, secret.Hidden)
			}
			return text
		}).With("tool", payload.Get("tool")))
	}
	return shown, m.hidden
}

// programOf returns the command of a call, which some tools take apart from its "args".
func programOf(params acs.Value) string {
	payload := params.Get("payload")
	native := payload.Get("arguments", "command", "value")
	wrapped := payload.Get("params", "arguments", "command")
	return cmp.Or(native.Text(), wrapped.Text())
}

// maxEchoes is how many hidden tokens are also sought in the rest of a payload.
const maxEchoes = 32

var tokenForm = regexp.MustCompile(`^[\w+=-]{8,}$`)

// looksLikeToken admits no command, path or host, which an agent could otherwise
// keep out of the record by sending it as a password too.
func looksLikeToken(value string) bool {
	return strings.ContainsAny(value, "0123456789") && tokenForm.MatchString(value)
}

func mayHoldSecret(params acs.Value, detect func(string) string) bool {
	for text := range params.Strings() {
		if secret.MayBeName(text) || secret.TakesPassword(text) || detect(text) != text {
			return true
		}
	}
	return hasLongNumber(params.String())
}

// hasLongNumber reports whether JSON text may hold a number with as many digits as a card's.
func hasLongNumber(text string) bool {
	digits := 0
	for i := 1; i < len(text); i++ {
		if text[i] < '0' || text[i] > '9' {
			digits = 0
		} else if digits++; digits == secret.ShortestCard && strings.IndexByte(":,[", text[i-digits]) >= 0 {
			return true
		}
	}
	return false
}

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
