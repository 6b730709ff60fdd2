package guardian

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// A Retention says what is kept of a request's params.
type Retention string

// The retentions.
const (
	RetainFull   Retention = "full"
	RetainMasked Retention = "masked"
	RetainNone   Retention = "none"
)

// MaskedMember marks stored params in which something was masked.
const MaskedMember = "x_guardian_masked"

// apply returns the payload to store. It has no bearing on the decision.
func (r Retention) apply(params acs.Value) []byte {
	switch {
	case r == RetainNone:
		return nil
	case r == RetainFull || !mayHoldSecret(params):
		return params.Bytes()
	}
	masked, err := acs.Parse(mask(params))
	if err != nil {
		return nil
	}
	if masked == params {
		return params.Bytes()
	}
	// With the signature, a reader could test guesses against request_hash.
	// Without it the rest could be guessed from its digest after it is erased,
	// so the mark is random.
	return masked.With("signature", acs.Value{}).With(MaskedMember, acs.Quote(rand.Text())).Bytes()
}

func mayHoldSecret(params acs.Value) bool {
	for text := range params.Strings() {
		if secret.IsName(text) || secret.Mask(text) != text {
			return true
		}
	}
	return false
}

// mask hides the secrets in each string of v, and every string and number that
// stands under a telling name.
func mask(v acs.Value) []byte {
	var out bytes.Buffer
	in, encoder := jsontext.NewDecoder(bytes.NewBuffer(v.Bytes())), jsontext.NewEncoder(&out)
	secretAt := -1 // the depth of the name whose value is being hidden
	previous := "" // the string value just before
	for {
		token, err := in.ReadToken()
		if err != nil {
			return out.Bytes()
		}
		kind, depth := token.Kind(), in.StackDepth()
		container, position := in.StackIndex(depth)
		switch {
		case kind == '"' && container == '{' && position%2 == 1:
			name := token.String()
			// The second case is {"name": "DB_PASSWORD", "value": ...}.
			if secretAt < 0 && (secret.IsName(name) || name == "value" && secret.IsName(previous)) {
				secretAt = depth
			}
			if masked := secret.Mask(name); masked != name {
				token = jsontext.String(fmt.Sprint(masked, position/2)) // names must stay distinct
			}
			_ = encoder.WriteToken(token) // a failure leaves text that does not parse, and nothing is stored
			continue
		case kind == '"' || kind == '0':
			text := token.String()
			// The second case is ["--token", ...].
			if secretAt >= 0 || container == '[' && strings.HasPrefix(previous, "-") && secret.IsName(previous) {
				token = jsontext.String(secret.Hidden)
			} else if kind == '"' {
				token = jsontext.String(secret.Mask(text))
			}
			previous = text
		default:
			previous = ""
		}
		if depth <= secretAt {
			secretAt = -1
		}
		_ = encoder.WriteToken(token) // as above
	}
}
