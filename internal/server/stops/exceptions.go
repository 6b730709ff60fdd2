package stops

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// exceptions returns the narrowest exceptions that let the call of a stop through in its project.
func (f Folder) exceptions(ctx context.Context, stop *Stop) ([]policy.Exception, error) {
	switch {
	case f.settingsErr != nil:
		return nil, f.settingsErr
	case !f.Settings.UsesPolicyFolder():
		return nil, errors.New("this Guardian was given its own policy, so it would not read an exception " +
			"in your policy folder")
	case stop.params.IsZero():
		return nil, errors.New("the call is not stored, so no exception can be made from it")
	case slices.Contains(stop.ReasonCodes, policy.IntentMismatch):
		return nil, errors.New("the call is outside its session's Intent, which no exception changes")
	}
	set, err := policy.Load(f.Settings.PolicySources()...)
	if err != nil {
		return nil, err
	}
	// The call is decided again, apart from its session, so that the rules get the same facts.
	stage, err := rehearsal.Open(ctx, set, server.Self(f.Settings))
	if err != nil {
		return nil, err
	}
	defer stage.Close()
	call := rehearsal.Step{SessionID: stop.SessionID, KeyID: stop.receipt.KeyID}
	call.Method, call.Payload = stop.receipt.Method, stop.params.Get("payload")
	metadata := stop.params.Get("metadata").With("session_state", acs.Value{})
	if err := metadata.With(acs.AnswerAlgorithmsMember, acs.Value{}).Decode(&call.Metadata); err != nil {
		return nil, err
	}
	if err := stage.Hello(ctx, call, "none"); err != nil {
		return nil, err
	}
	if _, err := stage.Send(ctx, call); err != nil {
		return nil, err
	}
	return stage.Narrowest(ctx, stop.Rules...)
}

// addExceptions writes exceptions to the user's policy folder, and returns the file. It gives a
// running server time to put them in force.
func (f Folder) addExceptions(ctx context.Context, exceptions []policy.Exception) (string, error) {
	const patience, interval = 3 * time.Second, 25 * time.Millisecond
	file, err := policy.AddExceptions(f.Settings.PolicyFolder, exceptions...)
	if err != nil {
		return "", err
	}
	set, err := policy.Load(f.Settings.PolicySources()...)
	if err != nil {
		return "", err
	}
	for start := time.Now(); time.Since(start) < patience && ctx.Err() == nil; {
		inForce := f.versionInForce(ctx) == set.Version()
		time.Sleep(interval) // A server records a version just before it uses it.
		if inForce || local.Folder(f.Settings.DataDir).Find() == nil {
			break
		}
	}
	return file, nil
}

// versionInForce returns the version of the policy that a server last put in force, if it can.
func (f Folder) versionInForce(ctx context.Context) string {
	_, data, _ := f.Store.PolicyHistory(ctx)
	history, _ := acs.Parse(data)
	return history.Get("version").Text()
}
