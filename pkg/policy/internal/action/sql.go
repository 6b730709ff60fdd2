package action

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file finds the statements that empty a database, in the arguments of its
// client programs and of tools that run queries.

// attachedOption is the option before a query, in -e'DROP ...' or --command='DROP ...'.
var attachedOption = lazyRegexp(`^(--[\w-]+=|-[a-zA-Z])`)

func runsDestructiveQuery(in invocation) bool {
	return slices.ContainsFunc(append([]string{in.stdin}, in.args...), func(text string) bool {
		return in.spend(len(text)) && destroysData(attachedOption().ReplaceAllString(text, ""))
	})
}

// The words by which a tool, or one of its arguments, is known to run queries.
var (
	sqlWords      = setOf("sql statement statements stmt ddl cql cypher")
	databaseWords = setOf(`sql query execute exec run statement transaction migration db database
		postgres postgresql mysql sqlite mongodb redis`)
	// A tool with one of these words in its own name only talks about a query.
	mentionWords = setOf(`search find grep docs documentation explain analyze format lint validate parse
		generate translate save file issue comment message`)
)

// destructiveTool matches the names of tools that delete a whole store, and need no query for it.
var destructiveTool = lazyRegexp(`(^| )(drop|truncate|delete|destroy|flush|purge|reset|wipe) ` +
	`(database|db|table|collection|schema|keyspace|dataset|bucket|volume|cluster|project|repository|repo)s?$|` +
	`(^| )(database|bucket|volume|cluster|project|repository) delete$|(^| )flush ?(all|db)$`)

// databaseTool adds a command named sql, with its effect, if a tool call empties a database.
func (a *analysis) databaseTool(call Call) {
	all := splitName(call.Tool)
	own := splitName(call.Tool[strings.LastIndex(call.Tool, "__")+1:])
	name := strings.Join(own, " ")
	filter, _ := call.Args["filter"].(map[string]any)
	destroys := destructiveTool().MatchString(name) || name == "delete many" && len(filter) == 0

	if !slices.ContainsFunc(own, func(word string) bool { return mentionWords[word] }) {
		isDatabase := slices.ContainsFunc(all, func(word string) bool { return databaseWords[word] })
		destroys = destroys || a.holdsDestructiveQuery(call.Args, false, isDatabase)
	}
	if destroys {
		c := &Command{Program: "sql"}
		c.addEffect(DestroysData, "This deletes or overwrites all the data of a table, a database or another store.")
		a.commands = append(a.commands, c)
	}
}

// holdsDestructiveQuery searches a tool's arguments. IsQuery says that value stands
// under the name of a query, and isDatabase that the tool's name is that of a database.
func (a *analysis) holdsDestructiveQuery(value any, isQuery, isDatabase bool) bool {
	if !a.enter(1) {
		return false
	}
	defer a.leave()
	switch value := value.(type) {
	case string:
		return isQuery && a.spend(len(value)) && destroysData(value)
	case []any:
		return slices.ContainsFunc(value, func(v any) bool { return a.holdsDestructiveQuery(v, isQuery, isDatabase) })
	case map[string]any:
		return slices.ContainsFunc(slices.Sorted(maps.Keys(value)), func(name string) bool {
			isQuery := slices.ContainsFunc(splitName(name), func(word string) bool {
				return sqlWords[word] || isDatabase && (word == "query" || word == "queries")
			})
			return a.holdsDestructiveQuery(value[name], isQuery, isDatabase)
		})
	}
	return false
}

// Dialects differ in whether a backslash escapes a quote, and whether # starts a comment.
var quotedOrComment = []func() *regexp.Regexp{
	lazyRegexp(`(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/`),
	lazyRegexp(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|(?:--\s|#)[^\n]*|/\*[^!].*?\*/`),
}

var (
	// statementEnd also matches what stands before a statement in a block, and a client's own commands.
	statementEnd = lazyRegexp(`(?m);|/\*!\d*|\*/|\$\w*\$|\b(begin|then|loop)\b|^\s*(go\s*$|[\\.]\w.*)`)
	storedCode   = lazyRegexp(`\bcreate\s+(or\s+replace\s+)?(function|procedure|trigger)\b`)
	dropsData    = lazyRegexp(`^\s*(truncate\s+[^\s(]|drop\s+(database|schema|table|keyspace|owned|measurement)\s|` +
		`alter\s+table\s.*\b(drop\s+(column|partition)|truncate\s+partition)\s|flush(all|db)\b|` +
		`match\s*\(\s*\w+\s*\)\s*(detach\s+)?delete\b)`)
	// changesRows matches a DELETE or an UPDATE that runs, also as a part of a WITH.
	changesRows = lazyRegexp(
		`(^\s*(explain\s*\(?\s*analy[sz]e\b[^;]*?)?|^\s*with\s[^;]*?[()]\s*)\b(delete\s+(\w+\s+)?from\s|update\s+\S+(\s+\w+){0,2}\s+set\s)`)
	// everyRow matches a condition that any row meets.
	everyRow = lazyRegexp(`^\s*(true|1|1\s*=\s*1|0\s*=\s*0|x\s*=\s*x|id\s*(>=?\s*0|is\s+not\s+null))\s*($|returning\b)|\bor\s+(true|1\s*=\s*1)\s*$`)
	rowLimit = lazyRegexp(`\b(where|limit|join)\b`)
	// emptiesCollection matches the methods of the MongoDB shell that do.
	emptiesCollection = lazyRegexp(`\.(dropdatabase\s*\(|drop\s*\(\s*\)|(deletemany|remove)\s*\(\s*(\{\s*\}\s*)?[,)])`)
)

// destroysData reports whether a query deletes or overwrites all the data of a table, a column
// or a database. What is only quoted or commented out does not count.
func destroysData(query string) bool {
	query = strings.ToLower(query)
	for _, dialect := range quotedOrComment {
		code := dialect().ReplaceAllStringFunc(query, func(text string) string {
			if strings.ContainsAny(text[:1], "'\"`") {
				return " x "
			}
			return " "
		})
		if emptiesCollection().MatchString(code) {
			return true
		}
		for _, statement := range statementEnd().Split(withoutStoredCode(code), -1) {
			statement = strings.Join(strings.Fields(statement), " ")
			if dropsData().MatchString(statement) || changesEveryRow(statement) {
				return true
			}
		}
	}
	return false
}

// dollarQuoted matches the body of a function in Postgres.
var dollarQuoted = lazyRegexp(`(?s)\bas\s*\$\w*\$.*?\$\w*\$`)

// withoutStoredCode drops the bodies of the functions that a query defines, since they do not run.
func withoutStoredCode(code string) string {
	if !storedCode().MatchString(code) {
		return code
	}
	return dollarQuoted().ReplaceAllString(code, " ")
}

// changesEveryRow reports whether a statement deletes or updates rows with no real condition.
func changesEveryRow(statement string) bool {
	start := changesRows().FindStringIndex(statement)
	if start == nil {
		return false
	}
	clauses := outsideParentheses(statement[start[1]:])
	limit := rowLimit().FindStringIndex(clauses)
	return limit == nil || clauses[limit[0]:limit[1]] == "where" && everyRow().MatchString(clauses[limit[1]:])
}

// outsideParentheses returns text up to the first parenthesis that it does not open,
// with each pair and its content as one letter.
func outsideParentheses(text string) string {
	var outside strings.Builder
	depth := 0
	for _, r := range text {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth == 0:
			return outside.String()
		case r == ')':
			depth--
			if depth == 0 {
				outside.WriteString(" p ")
			}
		case depth == 0:
			outside.WriteRune(r)
		}
	}
	return outside.String()
}
