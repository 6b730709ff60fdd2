package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

const maxEffects = 1000

// An intake is the answer to a sink. It has an item for each effect, in order.
// It tells nothing of the calls, which a sink may not read.
type intake struct {
	Error string  `json:"error,omitempty"` // the first
	Items []taken `json:"items"`

	code int
}

type taken struct {
	ID     string `json:"effect_id"`
	Status string `json:"status"` // recorded, duplicate, conflict, invalid or unsent
	Error  string `json:"error,omitempty"`
}

func (in *intake) status() int { return cmp.Or(in.code, http.StatusOK) }

func (in *intake) refuse(i int, status string, p problem) {
	in.Items[i].Status, in.Items[i].Error = status, p.message
	in.Error, in.code = cmp.Or(in.Error, fmt.Sprintf("effect %d: %s", i+1, p.message)), max(in.code, p.status)
}

// effects stores nothing unless every member is valid, and then each in turn.
func (a *api) effects(c call) (any, error) {
	var body acs.Value
	if err := c.read(&body); err != nil {
		return nil, err
	}
	var members []acs.Value
	for _, member := range body.Elements() {
		members = append(members, member)
	}
	if body.Kind() == acs.Object {
		members = []acs.Value{body}
	}
	if len(members) == 0 || len(members) > maxEffects {
		return nil, badRequest("send an effect as an object, or 1 to %d of them in an array", maxEffects)
	}

	in, effects := &intake{Items: make([]taken, len(members))}, make([]guardian.Effect, len(members))
	for i, member := range members {
		in.Items[i] = taken{ID: member.Get("effect_id").Text(), Status: "unsent"}
		if err := cmp.Or(decode(member.Bytes(), &effects[i]), effects[i].Validate()); err != nil {
			in.refuse(i, "invalid", problem{http.StatusBadRequest, err.Error()})
		}
	}
	if in.code != 0 {
		return in, nil
	}
	for i, effect := range effects {
		switch _, isNew, err := a.Guardian.RecordEffect(c.Context(), c.Name, effect); {
		case errors.Is(err, guardian.ErrEffectDiffers):
			in.refuse(i, "conflict", problem{http.StatusConflict, err.Error()})
		case err != nil:
			in.refuse(i, "unsent", a.explain(err))
			return in, nil
		case isNew:
			in.Items[i].Status = "recorded"
		default:
			in.Items[i].Status = "duplicate"
		}
	}
	return in, nil
}
