package auditchain

import (
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// Details are the members of a receipt that name a target or quote one. They are
// stored beside the receipt, which holds only their hash, so they can be erased.
// Each takes the place of the receipt's member of the same name.
type Details struct {
	// Salt is random. It keys the hash, so that erased text cannot be guessed from it.
	Salt string `json:"salt"`

	Target    string       `json:"target,omitempty"`
	Operation string       `json:"operation,omitempty"`
	Untrusted []Argument   `json:"untrusted,omitempty"`
	Reasoning string       `json:"reasoning,omitempty"`
	Findings  []Finding    `json:"findings,omitempty"`
	Rules     []Rule       `json:"rules,omitempty"`
	Labels    []Label      `json:"labels,omitempty"`
	Extension []Capability `json:"intent_extension,omitempty"`
}

// DigestMark starts a keyed digest that a receipt has in place of an operation, a
// name or an id that is an address.
const DigestMark = "#"

// IsAddress reports whether a name holds a URL or a mail address.
func IsAddress(name string) bool { return strings.Contains(name, "://") || strings.Contains(name, "@") }

// Bytes returns the stored form of d.
func (d *Details) Bytes() ([]byte, error) { return marshalPart(d) }

// A User is the person for whom a step was taken. Like [Details], it is stored
// beside the receipt, but it is not erased with them.
type User struct {
	// Salt is a keyed digest of ID. So all records of one person have the same
	// [Receipt.UserDigest], and nobody can guess the person from it.
	Salt Hash   `json:"salt"`
	ID   string `json:"user_id"`
}

// Bytes returns the stored form of u.
func (u User) Bytes() ([]byte, error) { return marshalPart(u) }

func marshalPart[T any](part T) ([]byte, error) {
	value, err := acs.Marshal(part)
	if err != nil {
		return nil, err
	}
	return escape(value.Bytes())
}

// Read returns the receipt of r, with its details and its user unless those have
// been erased. It checks nothing: see [Head.Check].
func (r Record) Read() (*Receipt, error) {
	receipt, err := ParseReceipt(r.Receipt)
	if err != nil {
		return nil, err
	}
	return receipt, receipt.complete(r.Parts)
}

// complete adds the details and the user among parts to r.
func (r *Receipt) complete(parts Parts) error {
	for _, part := range [][]byte{parts.Details, parts.User} {
		if part == nil {
			continue
		}
		if err := r.unmarshal(part); err != nil {
			return err
		}
	}
	return nil
}

// JSON is like [Record.Read], but returns the members as they are stored. It is
// zero if the receipt is not JSON.
func (r Record) JSON() acs.Value {
	whole, _ := acs.Parse(r.Receipt)
	for _, part := range [][]byte{r.Details, r.User} {
		members, _ := acs.Parse(part) // it may have been erased
		for name, value := range members.Members() {
			if name != "salt" {
				whole = whole.With(name, value)
			}
		}
	}
	return whole
}
