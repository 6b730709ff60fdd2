package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// An Agent sends one step to a Guardian again and again, each time under a new
// id and signature.
type Agent struct {
	Client acs.Client
	Offer  acs.ClientHello
	Step   acs.Message
	Expect acs.Decision // If it is set, any other decision is a failure.

	SessionID string // If it is set, that session is continued instead of a new one.
}

// Open is an [Opener].
func (a *Agent) Open(ctx context.Context, conn *Conn) (Session, error) {
	client := a.Client
	if t, ok := client.Transport.(*http.Transport); ok {
		conn.tls, conn.connect = t.TLSClientConfig, t.DialContext
	}
	client.Transport = conn
	session, err := client.Open(ctx, a.SessionID, a.Offer)
	if err != nil {
		return nil, err
	}
	var head string
	return func(ctx context.Context) (acs.Decision, error) {
		// The client checks the signature, and that the answer is to this request.
		result, err := session.Send(ctx, a.Step)
		switch {
		case err != nil:
			return "", err
		case slices.Contains(result.ReasonCodes, "not_recorded"):
			return "", fmt.Errorf("the step was not decided: %s", strings.Join(result.ReasonCodes, ", "))
		case result.ChainHash == "" || result.ChainHash == head:
			return "", errors.New("the answer does not extend the session's chain")
		case a.Expect != "" && result.Decision != a.Expect:
			return "", fmt.Errorf("the decision is %s %v, not %s", result.Decision, result.ReasonCodes, a.Expect)
		}
		head = result.ChainHash
		return result.Decision, nil
	}, nil
}
