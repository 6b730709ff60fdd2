package redact

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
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
		return Mask{}, errors.New("it must be an argument's name, such as card, or a JSON pointer, such as /outputs/*/value")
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
