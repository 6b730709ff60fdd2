// Package authn records what an operator does from the command line, and changes keys.
// The packages below it hold the keys (keyring) and the tokens (token).
//
// Each act commits through [session.Manager.Update], like a step. A command has no
// observers, so a running server passes the record on to the SIEM.
package authn

import (
	"context"
	"os/user"

	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An Act is one thing that an operator does.
type Act struct {
	Method string // Method names the command, as in "tokens/add".
	Target string
	Reason string
	// Check, unless it is nil, may refuse the act. No other act is recorded between
	// the call and this one's record.
	Check func() error
}

// Record puts an act in the log under the name of this process's account. The writes
// are committed with the record, or not at all.
func Record(ctx context.Context, s *store.Store, act Act, writes ...store.Write) error {
	receipt := auditchain.Receipt{
		Kind:      auditchain.KindOperator,
		Method:    act.Method,
		Target:    act.Target,
		Reasoning: act.Reason,
	}
	if account, err := user.Current(); err == nil {
		receipt.UserID = account.Username
	}
	decide := func(*session.Turn) (record *session.Record, err error) {
		if act.Check != nil {
			err = act.Check()
		}
		return &session.Record{Receipt: receipt, Writes: writes}, err
	}
	_, err := session.New(session.Config{Store: s}).Update(ctx, session.Operators, decide)
	if err != nil {
		return err
	}
	return s.Recovery.LeaveMark(ctx)
}
