package secret

import (
	"slices"
	"strings"
)

// A nameKind is what the name of a variable, an option or a member says of its value.
type nameKind int

const (
	ordinaryName nameKind = iota
	// A suggestiveName, such as GITHUB_TOKEN_CI or APP_KEY, holds a secret if it looks random.
	suggestiveName
	// A secretName, such as DB_PASSWORD or --api-key, holds one whatever it looks like.
	secretName
)

var (
	// A word that ends in one of these names a secret: PGPASSWORD, accesstoken.
	secretEndings = strings.Fields(`password passwd passphrase secret token credential credentials
		authorization cookie apikey accesskey secretkey privatekey masterkey accountkey signingkey
		encryptionkey sshpass rediscliauth`)

	// These may make the word "key" or "keys" after them a secret.
	suggestiveKeys = setOf(`api access secret private master signing encryption decryption
		app auth hmac jwt cipher crypt crypto fernet aes subscription enc sign validation`)
	// These may do so in the environment, as LOGGED_IN_KEY does. In data they name ids.
	environmentKeys = setOf("application admin session shared role license nonce in deterministic service")

	// These say, after the word for a secret, that the value is only something about one.
	describingWords = setOf(`path paths file files filename dir directory folder location mount volume
		url urls uri endpoint host domain address addr arn link issuer audience provider store manager
		id ids uid uuid guid identifier name names ref reference alias label prefix suffix header field
		param type kind format scheme algorithm alg method mode policy pattern regex template scope
		hash hashed digest sha md checksum fingerprint thumbprint etag cache public pub
		revision rev version commit tag branch build release image
		expiry expires expiration ttl time timeout timestamp date at count length size limit
		error message request page contract mint`)

	// These say, before "token" or "cookie", that it marks a place in a list, a request or a version.
	markerWords = strings.Fields(`page paging pagination next prev previous continuation continue cursor
		scroll skip delta sync resume resumption start starting forward backward after before
		since until more seek marker offset batch iterator idempotency idempotence clientrequest change publickey
		progress workdone partialresult cancellation concurrency lock`)
	// A name with one of these grants access, whatever else it says.
	grantingWords = setOf("access refresh session auth bearer api bot facebook fb")
)

// maxName is the length of the longest name that is read, in bytes.
const maxName = 128

// IsName reports whether a variable, option or member of this name would hold a secret,
// whatever its value: DB_PASSWORD, --api-key and accessToken would; max_tokens,
// TOKEN_URL and nextPageToken would not.
func IsName(name string) bool { return kindOf(name) == secretName }

// MayBeName reports whether a value could be a secret because it has this name.
func MayBeName(name string) bool { return kindOf(name) != ordinaryName }

func kindOf(name string) nameKind {
	if len(name) > maxName || !hasSecretStem(name) {
		return ordinaryName
	}
	words := splitName(name)
	isConstant := name == strings.ToUpper(name) // as environment variables are
	for i, word := range slices.Backward(words) {
		kind, suffix := kindOfWord(words[:i], word, isConstant), words[i+1:]
		switch {
		case kind == ordinaryName && describingWords[word]:
			return ordinaryName
		case kind == ordinaryName:
		case isMarker(words, i, isConstant):
			return ordinaryName
		case len(suffix) == 0, kind == secretName && strings.Contains(word, "passw") && isConstant:
			return kind
		default:
			return suggestiveName
		}
	}
	return ordinaryName
}

// kindOfWord returns what one word of a name says, given the words before it.
func kindOfWord(before []string, word string, inEnvironment bool) nameKind {
	previous := ""
	if len(before) > 0 {
		previous = before[len(before)-1]
	}
	joined := previous + word // as in api_key and passPhrase
	if slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(joined, ending) }) {
		return secretName
	}
	switch word {
	case "key", "keys":
		isEnvironmentKey := environmentKeys[previous] || slices.Contains(before, "encryption")
		if suggestiveKeys[previous] || inEnvironment && isEnvironmentKey {
			return suggestiveName
		}
	case "secrets", "tokens": // in data, these name lists of other things
		if inEnvironment {
			return suggestiveName
		}
	case "pass", "pwd", "pw":
		if accountWords[previous] {
			return secretName
		}
		if previous != "" {
			return suggestiveName
		}
	case "salt", "pepper":
		if previous != "" {
			return suggestiveName
		}
	}
	return ordinaryName
}

// accountWords make "pass" after them a password, and not a compiler's pass or a test's.
var accountWords = setOf("db database mysql pg postgres redis mongo smtp mail ftp ssh proxy user admin root")

// isMarker reports whether words[i] is a token that only marks a place, as a page token does.
func isMarker(words []string, i int, inEnvironment bool) bool {
	joined := strings.Join(words[:i+1], "")
	qualifier := strings.TrimSuffix(strings.TrimSuffix(joined, "token"), "cookie")
	if qualifier == joined || slices.ContainsFunc(words, func(word string) bool { return grantingWords[word] }) {
		return false
	}
	// In the environment, "next" is more often a framework's name or a token's successor.
	if !inEnvironment && (words[0] == "next" || slices.Contains(words[i:], "next")) {
		return true
	}
	return slices.ContainsFunc(markerWords, func(marker string) bool {
		// The marker must be whole words, or "exchange" would be "change". But in
		// nextpagetoken another marker comes before it.
		rest, ends := strings.CutSuffix(qualifier, marker)
		return ends && (startsWord(words, len(rest)) || slices.Contains(markerWords, rest))
	})
}

// startsWord reports whether one of words starts at an offset in their concatenation.
func startsWord(words []string, offset int) bool {
	for _, word := range words {
		if offset <= 0 {
			break
		}
		offset -= len(word)
	}
	return offset == 0
}

// stems holds, by their first two letters, the starts of the words that name secrets.
var stems = func() (byStart [32][32][]string) {
	for stem := range strings.FieldsSeq("pass pw secret token credential authorization cookie key salt pepper rediscli") {
		byStart[stem[0]%32][stem[1]%32] = append(byStart[stem[0]%32][stem[1]%32], stem)
	}
	return byStart
}()

// hasSecretStem rules out nearly every name without the cost of splitting it.
func hasSecretStem(name string) bool {
	for i := range len(name) - 1 {
		for _, stem := range stems[name[i]%32][name[i+1]%32] {
			if strings.EqualFold(name[i:min(i+len(stem), len(name))], stem) {
				return true
			}
		}
	}
	return false
}

// splitName returns the runs of letters of a name in snake, kebab or camel case, in lower case.
func splitName(name string) []string {
	words := make([]string, 0, 8)
	lower := []byte(name)
	for i, c := range lower {
		if isUpper(c) {
			lower[i] |= 0x20
		}
	}
	folded := string(lower)
	for i := 0; i < len(name); i++ {
		if !isLetter(name[i]) {
			continue
		}
		capitals := skip(name, i, isUpper)
		end := skip(name, capitals, func(c byte) bool { return isLetter(c) && !isUpper(c) })
		if capitals-i > 1 && end-capitals > 1 { // the last capital of APIKey starts a word
			end = capitals - 1
		}
		words, i = append(words, folded[i:end]), end-1
	}
	return words
}
