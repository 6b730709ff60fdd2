package guardian

import "fmt"

// maxReason is the size in bytes of the longest reason that an operator may give.
const maxReason = 8 << 10

// operatorReason returns an operator's reason as it is stored: whole, with secrets
// masked. One that is too long is refused, because cutting it would lose its end.
func operatorReason(text string) (string, error) {
	if len(text) > maxReason {
		return "", fmt.Errorf("%w: the reason has %d bytes; shorten it to %d and answer again",
			ErrInvalid, len(text), maxReason)
	}
	return clean(text, 2*maxReason), nil // A mask can be longer than what it hides.
}
