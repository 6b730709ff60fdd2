# What the tools of common hosts and MCP servers do. A tool that is not here is judged by
# the words in its name. The first row that matches wins.
#
#   servers  Words, one of which is in the MCP server's name. "*" is any server, or none, since
#            Cursor and the MCP proxy name no server. Without servers, the tools are a host's own.
#   tools    Names, in which * stands for any text.
#   does     note, read, service, browse, upload or script. tools.go explains each.
#   returns  echo, local, report, page, search or browser.

# Claude Code, Codex and Cursor

- does: note
  returns: echo
  tools: TaskCreate TaskUpdate TodoWrite update_plan todo_write
- does: note
  tools: >-
    AskUserQuestion ExitPlanMode EnterPlanMode ProposeGoal ProposeSkills ReportFindings ScheduleWakeup
    TaskGet TaskList TaskStop KillShell KillBash TodoRead CronList CronDelete ToolSearch Skill SlashCommand
    TeamCreate TeamDelete StructuredOutput RefreshMcpTools
    request_user_input create_goal get_goal update_goal tool_search close_agent resume_agent
    AskQuestion CreatePlan SwitchMode
- does: note
  returns: report
  tools: TaskOutput AgentOutputTool wait_agent
- does: note
  returns: local
  tools: BashOutput
# The paths that these touch are still judged.
- does: read
  tools: CronCreate EnterWorktree ExitWorktree LSP ReadLints SemanticSearch
- returns: echo
  tools: Edit MultiEdit Write
- returns: local
  tools: Read Grep Glob Bash PowerShell Shell shell shell_command exec_command write_stdin
- returns: search
  tools: WebSearch web_search

# Browsers: Playwright and those that share its names, Chrome DevTools, and Claude in Chrome

- servers: "*"
  does: read
  returns: browser
  tools: browser_wait_for browser_find browser_verify_* browser_generate_locator
- servers: "*"
  does: upload
  returns: browser
  tools: browser_file_upload browser_drop
- servers: "*"
  does: script
  returns: browser
  tools: browser_evaluate browser_run_code browser_run_code_unsafe evaluate_script javascript_tool browser_batch
- servers: "*"
  does: browse
  returns: browser
  tools: >-
    browser_navigate browser_navigate_* browser_tabs browser_tab_* browser_close browser_resize browser_install
    browser_click browser_drag browser_hover browser_mouse_* browser_press_key browser_scroll browser_type
    browser_fill browser_fill_form browser_select_option browser_handle_dialog browser_emulate_media
    browser_snapshot browser_take_screenshot browser_pdf_save browser_console_messages browser_network_*
    browser_cookie_* browser_localstorage_* browser_sessionstorage_* browser_start_* browser_stop_*
    browser_highlight browser_hide_highlight navigate_page
- servers: chrome devtools browser
  does: read
  returns: browser
  tools: wait_for find update_plan
- servers: chrome devtools browser
  does: upload
  returns: browser
  tools: upload_file file_upload upload_image
- servers: chrome devtools browser
  does: script
  returns: browser
  tools: evaluate
- servers: chrome devtools browser
  does: browse
  returns: browser
  tools: >-
    new_page select_page close_page list_pages resize_page emulate click click_at hover drag fill fill_form
    type_text press_key handle_dialog screenshot take_screenshot take_snapshot lighthouse_audit performance_*
    list_console_messages get_console_message list_network_requests get_network_request
    navigate computer form_input read_page get_page_text read_console_messages read_network_requests
    tabs_*_mcp resize_window

# Documentation and search

- servers: "*"
  does: read
  returns: page
  tools: >-
    resolve-library-id get-library-docs query-docs read_wiki_structure read_wiki_contents
    search_documentation search_docs microsoft_docs_search
- servers: deepwiki
  does: read
  returns: page
  tools: ask_question
- servers: "*"
  does: read
  returns: search
  tools: brave_web_search web_search_exa tavily_search tavily-search

# Services that hold the project's own data

- servers: sentry figma
  does: read
  tools: get_* find_* search_* analyze_* whoami
- servers: ide
  does: read
  returns: local
  tools: getDiagnostics
- servers: filesystem
  returns: local
  tools: read_* search_files
- servers: linear sentry figma supabase postgres neon sqlite mysql
  does: service
  tools: "*"
- servers: github
  does: service
  returns: report
  tools: create_* update_* add_* *_write push_files merge_pull_request
- servers: "*"
  does: service
  tools: create_entities create_relations add_observations open_nodes
