package drive

import (
	"cmp"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// SecondKey picks the second HMAC key of a target.
const SecondKey = "second"

// A Key is a key of an agent. It keeps its secret, which an [acs.Key] hides, so
// that a case can derive a session's key wrongly.
type Key struct {
	*acs.Key
	secret []byte
}

// NewKey returns the key with this HMAC secret, or these private bytes.
func NewKey(id, algorithm string, secret []byte) (k Key, err error) {
	k.secret = secret
	if algorithm == acs.HMACSHA256 {
		k.Key, err = acs.NewHMACKey(id, secret)
	} else {
		k.Key, err = acs.NewPrivateKey(id, algorithm, secret)
	}
	return k, err
}

// Generate returns a key that nobody else knows.
func Generate(id, algorithm string) (Key, error) {
	if algorithm == acs.HMACSHA256 {
		return NewKey(id, algorithm, []byte(uuid.NewString()))
	}
	private, err := acs.GeneratePrivateKey(algorithm)
	if err != nil {
		return Key{}, err
	}
	return NewKey(id, algorithm, private)
}

func (t *Target) key(choice string) (Key, error) {
	algorithm, skip, lack := choice, 0, "a key for "+choice
	if choice == SecondKey {
		algorithm, skip, lack = acs.HMACSHA256, 1, "a second HMAC key"
	}
	isOther := func(k Key) bool { return choice != "" && k.Algorithm() != algorithm }
	keys := slices.DeleteFunc(slices.Clone(t.Keys), isOther)
	if len(keys) <= skip {
		return Key{}, NotRun("it needs " + lack)
	}
	return keys[skip], nil
}

// A Signing is a way of signing. All but the first are wrong.
type Signing string

// The ways of signing.
const (
	SignWell        Signing = ""
	SignNot         Signing = "none"
	SignInverted    Signing = "inverted"     // every bit is flipped
	SignNoPayload   Signing = "omit-payload" // the payload is left out of the input
	SignAsImpostor  Signing = "impostor"     // another secret, under the key's id
	SignAsStranger  Signing = "stranger"     // a new ML-DSA-65 key, under a new id
	SignSpoilFirst  Signing = "spoil-first"  // one bit is flipped, in the first half of a hybrid
	SignSpoilSecond Signing = "spoil-second"
)

// A Derivation makes an HMAC key from a secret. In Salt and Info, ${session}
// stands for the session's id.
type Derivation struct {
	None   bool   `json:"none"` // the secret is the key
	Salt   string `json:"salt"`
	Info   string `json:"info"`
	Length int    `json:"length"` // if 0, 32
}

// MAC returns the signature of a request under the derived key.
func (d *Derivation) MAC(secret []byte, request acs.Value) (value []byte, err error) {
	if !d.None {
		fill := strings.NewReplacer("${session}", sessionOf(request)).Replace
		secret, err = hkdf.Key(sha256.New, secret, []byte(fill(d.Salt)), fill(d.Info), cmp.Or(d.Length, sha256.Size))
		if err != nil {
			return nil, err
		}
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write(put(request, "/params/signature", acs.Value{}).Bytes())
	return mac.Sum(nil), nil
}

func sessionOf(request acs.Value) string {
	return request.Get("params", "metadata", "session_id").Text()
}

func (k Key) sign(request acs.Value, step *Step) (_ acs.Value, err error) {
	input := request
	switch step.Sign {
	case SignNot:
		return request, nil
	case SignNoPayload:
		input = put(request, "/params/payload", acs.Value{})
	case SignAsImpostor:
		k, err = Generate(k.ID(), k.Algorithm())
	case SignAsStranger:
		k, err = Generate(uuid.NewString(), acs.MLDSA65)
	case SignWell, SignInverted, SignSpoilFirst, SignSpoilSecond:
	default:
		err = NotRun(fmt.Sprintf("the runner does not know the way of signing %q", step.Sign))
	}
	if err == nil {
		input, err = k.Sign(input, sessionOf(request))
	}
	if err != nil {
		return request, err
	}

	signature := input.Get("params", "signature")
	value, err := base64.StdEncoding.DecodeString(signature.Get("value").Text())
	if step.Derive != nil {
		value, err = step.Derive.MAC(k.secret, request)
	}
	if err != nil {
		return request, err
	}
	switch step.Sign {
	case SignInverted:
		for i := range value {
			value[i] = ^value[i]
		}
	case SignSpoilFirst:
		value[8] ^= 1 // past the length
	case SignSpoilSecond:
		value[len(value)-1] ^= 1
	}
	return put(request, "/params/signature", signature.With("value", JSON(value))), nil // bytes become base64
}

// verify checks the signature of an answer. An HMAC must be under the key of the
// request, and anything else under a public key of the Guardian (section 10).
func (r *run) verify(x *reply) error {
	key, signature := x.key.Key, x.signature()
	var err error
	switch {
	case signature.IsZero():
		return errors.New("it has no signature")
	case signature.Get("algorithm").Text() == acs.HMACSHA256:
	case r.GuardianKeys != nil:
		if key, err = r.GuardianKeys.Key(signature.Get("key_id").Text(), time.Now()); err != nil {
			return fmt.Errorf("its signature cannot be checked: %w", err)
		}
	case r.Profile == acs.ProfileCrypto:
		return NotRun("it needs the Guardian's public keys")
	default: // were every case excused, naming another algorithm would be a way to pass
		return errors.New("it names a public key, and the runner was given none of the Guardian's")
	}
	// Members beside these three are not signed, but the schema admits them.
	var plain acs.Value
	for _, name := range []string{"algorithm", "key_id", "value"} {
		plain = plain.With(name, signature.Get(name))
	}
	err = key.Verify(put(x.answer, "/"+x.kind()+"/signature", plain), sessionOf(x.request))
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return errors.New(refusal.Data.Message)
	}
	return err
}
