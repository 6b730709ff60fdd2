package stops

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"time"

	"github.com/guardian/guardian/internal/authn"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/pkg/policy"
)

// A Lift is what [Folder.Lift] has done.
type Lift struct {
	Stop     *Stop          `json:"stop"`
	Scope    approval.Scope `json:"scope"`
	Approver string         `json:"approver"`

	// With the scope always, these are the exceptions and the file that holds them.
	Exceptions []policy.Exception `json:"exceptions,omitempty"`
	File       string             `json:"file,omitempty"`
}

// errShared is the error of a lift in a store that others may use too.
var errShared = errors.New("`guardian allow` is only for the local Guardian, and this one keeps its record " +
	"in Postgres; an approver can use `guardian approvals approve ID`")

// CheckLocal returns an error if the data folder's Guardian keeps its record in Postgres.
func CheckLocal(ctx context.Context, config *settings.Settings) error {
	if withSettings(ctx, config).isShared() {
		return errShared
	}
	return nil
}

// CheckLift returns why a stop cannot be lifted with a scope, or nil.
func (f Folder) CheckLift(stop *Stop, scope approval.Scope) error {
	if f.isShared() {
		return errShared
	}
	if stop.ask == nil {
		return fmt.Errorf("the stop %s is no ask about a call, and `guardian allow` lifts only those; "+
			"`guardian explain %[1]s` shows the ways on", stop.ID)
	}
	keys, err := f.Settings.Keys().Keys(f.Settings.Key)
	if err != nil {
		return err
	}
	for _, key := range keys {
		asked := key.Continues(stop.ask.KeyID) || key.Continues(stop.receipt.KeyID)
		if asked && key.Ask == keyring.AskNone {
			return fmt.Errorf("the key %q has --ask none, so its user may not lift its asks; "+
				"an approver can use `guardian approvals approve %s`", key.ID, stop.ID)
		}
	}
	return operator.CheckLift(stop.ask, scope)
}

// Lift lifts the ask with an id, in the name of this process's account.
func (f Folder) Lift(ctx context.Context, id string, scope approval.Scope) (*Lift, error) {
	stop, err := f.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := f.CheckLift(stop, scope); err != nil {
		return nil, err
	}
	lift := &Lift{Stop: stop, Scope: scope, Approver: accountName()}
	if scope == approval.Always {
		if lift.Exceptions, err = f.exceptions(ctx, stop); err != nil {
			return nil, fmt.Errorf("%w; give --once or --session", err)
		}
	}
	service, err := f.operator()
	if err != nil {
		return nil, err
	}
	// The record comes first, so that no exception is ever in force without one.
	if err := service.Lift(ctx, stop.ID, lift.Approver, scope); err != nil {
		return nil, err
	}
	// A server passes the operators' stream on to the SIEM, but not what others add to a session.
	err = authn.Record(ctx, f.Store, authn.Act{Method: "allow/" + string(scope), Target: stop.ID})
	if err == nil && scope == approval.Always {
		lift.File, err = f.addExceptions(ctx, lift.Exceptions)
	}
	if err != nil {
		return nil, fmt.Errorf("the ask is lifted, but the rest has failed: %w", err)
	}
	lift.Stop, err = f.Find(ctx, stop.ID)
	return lift, err
}

func accountName() string {
	account, err := user.Current()
	if err != nil {
		return fmt.Sprint("user ", os.Getuid())
	}
	return redact.Short(account.Username)
}

// operator returns what commits to the sessions of the store. Unlike a whole Guardian, it puts
// no policy in force.
func (f Folder) operator() (*operator.Service, error) {
	secret, err := f.Settings.Keys().Own("digest", 32)
	if err != nil {
		return nil, err
	}
	key, log := digest.NewKey(secret), slog.New(slog.DiscardHandler)
	redactor := &redact.Redactor{Retain: redact.RetainMasked, Digest: key, PolicyText: func() string { return "" }}
	env := &step.Env{Store: f.Store, Digest: key, Redactor: redactor, Now: time.Now}
	return operator.New(env, decide.NewSessions(env, session.Config{Log: log}), log), nil
}
