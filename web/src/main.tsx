/** The frame around every page. */
import { render, type ComponentChildren, type FunctionComponent } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { saved } from "./data/api";
import {
  dark,
  paused,
  reachable,
  route,
  setToken,
  toggleTheme,
  token,
  tokenWanted,
  useCell,
} from "./data/state";
import { href, type Route } from "./lib/route";
import { Compare } from "./pages/compare";
import { JobPage } from "./pages/job";
import { Jobs } from "./pages/jobs";
import { Kubernetes } from "./pages/kubernetes";
import { NodePage } from "./pages/node";
import { Nodes } from "./pages/nodes";
import { Overview } from "./pages/overview";
import { Problems } from "./pages/problems";
import { Profiles } from "./pages/profiles";
import { Routes } from "./pages/routes";
import { TokenPrompt } from "./pages/token";
import { Traces } from "./pages/traces";
import { Empty, Failure, Heading } from "./parts/basics";
import { Icon, type IconName } from "./parts/icons";
import "./style/base.css";
import "./style/parts.css";
import "./style/pages.css";

type Page = FunctionComponent<Route>;

/** Each has a name, a page, and perhaps a page for one of its items. */
const SECTIONS: [IconName, string, Page, Page?][] = [
  ["overview", "Overview", Overview],
  ["jobs", "Jobs", Jobs, JobPage],
  ["traces", "Traces", Traces],
  ["profiles", "Profiles", Profiles],
  ["nodes", "Nodes", Nodes, NodePage],
  ["problems", "Problems", Problems],
  ["kubernetes", "Kubernetes", Kubernetes],
  ["api", "API", Routes],
];

function NoSuchPage() {
  return (
    <>
      <Heading title="No such page" />
      <div class="card">
        <Empty title="This link leads nowhere">
          Start at the <a href={href([])}>overview</a>.
        </Empty>
      </div>
    </>
  );
}

function pageOf([section = "overview", item]: string[]): Page {
  if (saved) return JobPage;
  if (section === "compare") return Compare;
  return SECTIONS.find(([key]) => key === section)?.[item === undefined ? 2 : 3] ?? NoSuchPage;
}

function Switches() {
  const [isPaused, isReachable, isDark, hasToken] = [
    useCell(paused),
    useCell(reachable),
    useCell(dark),
    useCell(token) !== "",
  ];
  const theme = isDark ? "Light theme" : "Dark theme";
  return (
    <div class="switches">
      {!saved && (
        <button
          class="quiet"
          title={isPaused ? "Resume updates" : "Pause updates"}
          onClick={() => paused.set(!isPaused)}
        >
          <Icon name={isPaused ? "pause" : isReachable ? "dot" : "cross"} />
          {isPaused ? "Paused" : isReachable ? "Live" : "Offline"}
        </button>
      )}
      {!saved && hasToken && (
        <button
          class="quiet"
          title="Forget the token"
          aria-label="Forget the token"
          onClick={() => setToken("")}
        >
          <Icon name="key" />
        </button>
      )}
      <button class="quiet" title={theme} aria-label={theme} onClick={toggleTheme}>
        <Icon name={isDark ? "sun" : "moon"} />
      </button>
    </div>
  );
}

function Guard({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((failure) => console.error(failure)) as [
    Error | undefined,
    unknown,
  ];
  return error ? (
    <Failure message={`This page could not be drawn: ${error.message}`} />
  ) : (
    <>{children}</>
  );
}

function App() {
  const now = useCell(route);
  const wanted = useCell(tokenWanted);
  const main = useRef<HTMLElement>(null);
  const Page = pageOf(now.path);
  const place = href(now.path);
  const section = now.path[0] === "compare" ? "profiles" : (now.path[0] ?? "overview");
  const shown = useRef(place);
  useLayoutEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <div class={saved ? "frame saved" : "frame"}>
      {!saved && (
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
      )}
      <header class="side">
        <a class="brand" href={href([])}>
          <Icon name="logo" />
          jobmeter
        </a>
        {saved ? (
          <span class="note">A saved report</span>
        ) : (
          <nav aria-label="Pages">
            {SECTIONS.map(([key, name]) => (
              <a
                key={key}
                href={href(key === "overview" ? [] : [key])}
                aria-current={key === section ? "page" : undefined}
              >
                <Icon name={key} />
                {name}
              </a>
            ))}
          </nav>
        )}
        <Switches />
      </header>
      <main ref={main} tabIndex={-1}>
        {wanted ? (
          <TokenPrompt why={wanted} />
        ) : (
          <Guard key={place}>
            <Page path={now.path} query={now.query} />
          </Guard>
        )}
      </main>
    </div>
  );
}

addEventListener("keydown", (event) => {
  const search = document.querySelector<HTMLInputElement>("input[type=search]");
  if (event.key !== "/" || !search || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});

render(<App />, document.getElementById("app") ?? document.body);
