package guardian

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// A skill is a registration, as it was decided.
type skill struct {
	Approved bool     `json:"approved"`
	Composed []string `json:"composed,omitempty"` // the skills that it may load, sorted
}

// skills holds each registration by id and digest, and the last approved one by id alone.
const skills claimKind[skill] = "skill"

var (
	skillUnverifiable = objection{"skill_unverifiable", "No approved registration has this skill_id and digest. Register the skill first."}
	skillLoadPath     = objection{"skill_load_path",
		"The load_path must end at this skill, and each skill in it must be among the composed_skills of the one before."}
)

func (j *judgement) skillNames(id, digest acs.Value) (byDigest, byID string) {
	value := digest.Get("value").Text()
	if strings.Trim(value, "0123456789ABCDEF") == "" {
		value = strings.ToLower(value)
	}
	return j.claimName(j.principal(), id.Text(), digest.Get("algorithm").Text(), value), j.claimName(j.principal(), id.Text())
}

// checkSkill lets a skill load only as it was registered, in any session.
func (j *judgement) checkSkill(ctx context.Context) (*objection, error) {
	payload := j.step.Payload
	switch j.step.Hook {
	case acs.SkillRegister:
		byDigest, byID := j.skillNames(payload.Get("skill_id"), payload.Get("definition", "digest"))
		composed := slices.Sorted(payload.Get("composition", "composed_skills").Strings())
		j.afterwards = append(j.afterwards, func(allowed bool) {
			if skills.write(j, byDigest, skill{allowed, composed}); allowed {
				skills.write(j, byID, skill{allowed, composed})
			}
		})
	case acs.SkillLoad:
		return j.checkSkillLoad(ctx)
	}
	return nil, nil
}

func (j *judgement) checkSkillLoad(ctx context.Context) (*objection, error) {
	payload := j.step.Payload
	id := payload.Get("skill_id")
	byDigest, byID := j.skillNames(id, payload.Get("digest"))
	var path, names []string
	for _, hop := range payload.Get("load_path").Elements() {
		_, name := j.skillNames(hop.Get("skill_id"), acs.Value{})
		path, names = append(path, hop.Get("skill_id").Text()), append(names, name)
	}
	known, err := skills.read(ctx, j, append(names, byDigest, byID)...)
	if err != nil {
		return nil, err
	}

	if registered, ok := known[byDigest]; !registered.Approved {
		if !ok && known[byID].Approved {
			j.find("skill_digest_mismatch", id.Text())
		}
		j.find(skillUnverifiable.code, id.Text())
		return &skillUnverifiable, nil
	}
	sound := path[len(path)-1] == id.Text() && (len(path) > 1 || payload.Get("load_trigger").Text() != "skill_composition")
	for i := 1; i < len(path) && sound; i++ {
		_, sound = slices.BinarySearch(known[names[i-1]].Composed, path[i])
	}
	if !sound {
		j.find(skillLoadPath.code, id.Text())
		return &skillLoadPath, nil
	}
	return nil, nil
}
