package acs

import "strings"

// BigNumberMember is the only member of a [BigNumber].
const BigNumberMember = "x_guardian_number"

// BigNumber returns what carries a JSON number that [Parse] refuses, such as a 64-bit
// id: an object with the number's text in a string. A signature covers each digit of
// it, and Guardian's rules see it as the number.
func BigNumber(literal string) Value { return Value{}.With(BigNumberMember, Quote(literal)) }

// BigNumber returns the text of the number that v carries, or "" if v is not what
// [BigNumber] returns for a number that needs it.
func (v Value) BigNumber() string {
	if !strings.HasPrefix(v.text, `{"`+BigNumberMember+`":"`) {
		return ""
	}
	literal := v.Get(BigNumberMember).Text()
	p := parser{in: []byte(literal)}
	isRefused := !p.literal() && p.refusal != nil && p.at == len(literal)
	if !isRefused || v != BigNumber(literal) {
		return ""
	}
	return literal
}
