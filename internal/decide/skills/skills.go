// Package skills lets a skill load only as it was registered, in any session.
package skills

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
)

// A registration is a skillRegister step as it was decided.
type registration struct {
	Approved bool     `json:"approved"`
	Composed []string `json:"composed,omitempty"` // the skills that it may load, sorted
}

// registrations holds each one by id and digest, and the last approved one by id alone.
var registrations = step.Claims[registration]{Kind: "skill"}

// Check notes a registration, and holds a load to it.
func Check(ctx context.Context, s *step.Step) error {
	switch s.Hook {
	case acs.SkillRegister:
		byDigest, byID := claimNames(s, s.Payload.Get("skill_id"), s.Payload.Get("definition", "digest"))
		composed := slices.Sorted(s.Payload.Get("composition", "composed_skills").Strings())
		s.AfterDecision(func(allowed bool) {
			registrations.Write(s, byDigest, registration{allowed, composed})
			if allowed {
				registrations.Write(s, byID, registration{allowed, composed})
			}
		})
	case acs.SkillLoad:
		return checkLoad(ctx, s)
	}
	return nil
}

func checkLoad(ctx context.Context, s *step.Step) error {
	id := s.Payload.Get("skill_id")
	byDigest, byID := claimNames(s, id, s.Payload.Get("digest"))
	var path, names []string
	for _, hop := range s.Payload.Get("load_path").Elements() {
		_, name := claimNames(s, hop.Get("skill_id"), acs.Value{})
		path, names = append(path, hop.Get("skill_id").Text()), append(names, name)
	}
	known, err := registrations.Read(ctx, s, append(names, byDigest, byID)...)
	if err != nil {
		return err
	}

	if registered, ok := known[byDigest]; !registered.Approved {
		if !ok && known[byID].Approved {
			s.Find("skill_digest_mismatch", id.Text())
		}
		s.Find("skill_unverifiable", id.Text())
		return step.Deny("skill_unverifiable",
			"No approved registration has this skill_id and digest. Register the skill first.")
	}
	composed := s.Payload.Get("load_trigger").Text() == "skill_composition"
	sound := path[len(path)-1] == id.Text() && (len(path) > 1 || !composed)
	for i := 1; i < len(path) && sound; i++ {
		_, sound = slices.BinarySearch(known[names[i-1]].Composed, path[i])
	}
	if !sound {
		s.Find("skill_load_path", id.Text())
		return step.Deny("skill_load_path", "The load_path must end at this skill, "+
			"and each skill in it must be among the composed_skills of the one before.")
	}
	return nil
}

func claimNames(s *step.Step, id, digest acs.Value) (byDigest, byID string) {
	value := digest.Get("value").Text()
	if strings.Trim(value, "0123456789ABCDEF") == "" {
		value = strings.ToLower(value)
	}
	byDigest = s.Digest.Name(s.Principal(), id.Text(), digest.Get("algorithm").Text(), value)
	return byDigest, s.Digest.Name(s.Principal(), id.Text())
}
