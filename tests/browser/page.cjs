// Plays one scenario of page_test.cpp or report_test.cpp: page.cjs SCENARIO URL [TICKET].
// Screenshots go to build/screenshots.

const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

/**
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} text
 */
const sees = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/**
 * @param {Page} page
 * @param {string} name
 */
const shoot = (page, name) => page.screenshot({ path: `build/screenshots/${name}.png`, fullPage: true });

/**
 * By WCAG's formula.
 * @param {string[]} colours Each as "rgb(R, G, B)".
 */
function contrastOf(colours) {
  const luminances = colours.map((colour) => {
    const [red = 0, green = 0, blue = 0] = (colour.match(/\d+/g) ?? []).map(
      (part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  });
  return Math.max(...luminances) / Math.min(...luminances);
}

/** @param {Page} page */
async function fitsTheWindow(page) {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways");
}

/**
 * Waits until the first tile has, at its foot, the theme's colour for jobs.
 * @param {Page} page
 * @param {string} colour
 */
function mapIsDrawnIn(page, colour) {
  return page.waitForFunction((wanted) => {
    const pixel = document.querySelector("canvas")?.getContext("2d")?.getImageData(10, 30, 1, 1).data;
    return pixel?.slice(0, 3).join() === wanted;
  }, colour);
}

/** @type {Record<string, (page: Page) => Promise<void>>} */
const scenarios = {
  async overview(page) {
    await sees(page, "#findings", "33 nodes lack cpu and memory, 3 are cordoned");
    await sees(page, "#findings", "burst starts in 2m8s");
    await sees(page, "#decisions", "in acme/api");
    assert.deepEqual(await page.locator("#pools .badge").allTextContents(), [
      "waiting",
      "limited",
      "ok",
      "ok",
      "paused",
    ]);
    assert.equal(await page.locator("#chart .line").count(), 4);
    await mapIsDrawnIn(page, "47,111,214");
    await shoot(page, "light");
    await page.emulateMedia({ colorScheme: "dark" });
    await mapIsDrawnIn(page, "79,142,240");
    await shoot(page, "dark");
    await page.click("#theme");
    await mapIsDrawnIn(page, "47,111,214");

    await page.hover("#chart");
    await sees(page, "#figures", "2m ago");
    await page.check("#focus");
    await page.locator("#decisions", { hasText: "acme/api" }).waitFor({ state: "detached" });
    await page.selectOption("#resource", "memory");
    await sees(page, "#node-legend", "1.8Ti for jobs");
    await page.click("#map", { position: { x: 5, y: 5 } });
    await sees(page, "#node", /node-0000.*58Gi of 64Gi.*"build" in acme\/api/);
    await page.keyboard.press("ArrowRight");
    await sees(page, "#node", "node-0001");
    await page.getByRole("button", { name: "1 h" }).click();
    await sees(page, "#chart", "15m ago");
    await page.getByRole("link", { name: "ci/cache" }).click();
    await sees(page, "#pool-headline", "6 of 6 workers ready");
    await page.reload();
    await sees(page, "#pool-name", "WorkerPool in ci");
    await page.setViewportSize({ width: 390, height: 800 });
    await page.getByRole("link", { name: "ci/linux-large" }).click();
    await sees(page, "#findings", "Pending");
    await fitsTheWindow(page);
    await shoot(page, "narrow");
  },

  async live(page) {
    await sees(page, "#totals", "running");
    const first = await page.textContent("#totals");
    await page.focus("#pools a");
    await page.waitForFunction((text) => document.getElementById("totals")?.textContent !== text, first);
    assert.equal(await page.evaluate(() => document.activeElement?.className), "pool", "an update took the focus");
    await page.route("**/api/**", (route) => route.fulfill({ body: "cut off" }));
    await sees(page, "#alarm", "No answer from the operator; these figures are");
    await page.unroute("**/api/**");
    await sees(page, "#link", "Live");

    const askedWhileHidden = await page.evaluate(() => {
      let asked = 0;
      const usual = fetch;
      window.fetch = (...parameters) => {
        asked++;
        return usual(...parameters);
      };
      return [true, false].map((hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
        return asked;
      });
    });
    assert.deepEqual(askedWhileHidden, [0, 1]);
  },

  async hostile(page) {
    const name = '<img src=x onerror="window.hacked=1"></li><script>window.hacked=1</script>&amp;`x`';
    await page.click("#map", { position: { x: 5, y: 5 } });
    for (const place of ["#decisions", "#findings p", ".census", "#node h3", "#node .pods"])
      await sees(page, place, name);
    assert.equal(await page.locator("main img, main script").count(), 0);
    assert.equal(await page.evaluate(() => "hacked" in window), false);
    await fitsTheWindow(page);
    await shoot(page, "hostile");
  },

  async large(page) {
    await sees(page, "#node-count", "2,000");
    assert.equal(await page.locator("#pools a").count(), 56);
    // Processor time, with layout and painting, so that a busy machine does not count against the page.
    const session = await page.context().newCDPSession(page);
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const spent = async () => {
      await page.evaluate(
        () => new Promise((resolve) => new PerformanceObserver(() => resolve(0)).observe({ type: "measure" })),
      );
      const { metrics } = await session.send("Performance.getMetrics");
      return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? Number.NaN);
    };
    const before = await spent();
    await spent();
    const each = ((await spent()) - before) / 2;
    const bytes = (await (await page.request.get(`${page.url()}api/state`)).body()).length;
    console.log(`the page draws ${bytes} bytes in ${Math.round(each)} ms`);
    assert.ok(each > 0 && each < 300);
    await shoot(page, "large");
    await page.fill("#node-filter", "cordoned");
    await sees(page, "#node-count", "21 of 2,000");
    await page.fill("#node-filter", "1999");
    await page.click("#map", { position: { x: 5, y: 5 } });
    await sees(page, "#node", "node-1999");
  },

  async records(page) {
    await page.getByRole("link", { name: "Jobs" }).click();
    await sees(page, "#results", "berth dashboard --url");
    await page.evaluate((ticket) => location.replace(`#view=jobs&tickets=${ticket}`), process.argv[4]);
    await sees(page, "#results", "OutOfMemory");
    assert.equal(await page.locator("#results tbody tr").count(), 8, "the other pool's job is not shown");
    assert.doesNotMatch(page.url(), /tickets/);
    await page.getByRole("link", { name: "<img src=x" }).click();
    await sees(page, "#job", "ran out of memory");
    await sees(page, "#job pre", "</pre><script>");
    assert.equal(await page.locator("#job .timeline li").count(), 5);
    assert.equal(await page.locator("#records img, #records script").count(), 0);
    await shoot(page, "jobs");
    for (const { search, rows } of [
      { search: "2022", rows: 2 },
      { search: "1003", rows: 1 },
      { search: "gha-runner-image", rows: 2 },
      { search: "https://github.test/acme/widgets/actions/runs/1003/job/9", rows: 1 },
    ]) {
      await page.fill("#search", search);
      await page.waitForFunction((count) => document.querySelectorAll("#results tbody tr").length === count, rows);
    }
    await page.setViewportSize({ width: 390, height: 800 });
    await fitsTheWindow(page);
    await page.getByRole("link", { name: "Usage" }).click();
    await sees(page, "#results", /acme\/widgets816\.00.*\(idle\)07\.00.*\(total\)823\.00/);
    await page.selectOption("#by", "pool");
    await sees(page, "#results", "ci/linux (idle)");
    await sees(page, "#results", "For cost, give your prices");
    await fitsTheWindow(page);
  },

  async priced(page) {
    await page.evaluate((ticket) => location.replace(`#view=usage&tickets=${ticket}`), process.argv[4]);
    await sees(page, "#results", /Cost, USD.*acme\/widgets816\.00.*8\.00\(idle\).*3\.50\(total\).*11\.50/);
    await sees(page, "#results", "The cost leaves out what has no price: memory.");
  },

  async unsure(page) {
    await sees(page, "#link", "Cluster out of sight");
    await sees(page, "#alarm", "connection refused");
    await sees(page, "#totals", /queuedunknown/);
    await sees(page, "#node-legend", /16 CPU free32 CPU out of use: 1 cordoned, 1 not ready/);
    await sees(page, "#groups", /burst.*2 ready, 1 coming, pods waiting: 3The group is at its maxSize/);
    await sees(page, "#findings", /spec\.paused is true/);
    assert.match(page.url(), /pool=ci%2Fa-pool/);
    assert.ok(await page.locator(".pool .name").evaluate((name) => name.scrollWidth <= name.clientWidth));
    for (const control of await page.locator("button:visible, select:visible").all())
      assert.ok(((await control.boundingBox())?.height ?? 0) >= 36);
    const colours = await page.locator("#alarm").evaluate((alarm) => {
      const style = getComputedStyle(alarm);
      return [style.color, style.backgroundColor];
    });
    assert.ok(contrastOf(colours) >= 4.5, `the notice is ${colours.join(" on ")}`);
    await shoot(page, "unsure");

    await page.evaluate(() => location.assign("#pool=ci/gone"));
    await sees(page, "#missing", "There is no pool named ci/gone");
    assert.equal(await page.isVisible("#pool-card"), false);
    await page.click("#theme");
    await page.goBack();
    await page.locator("#pool-card").waitFor();
    assert.equal(await page.locator("html").getAttribute("class"), "dark");
  },

  async focus(page) {
    await page.focus('#pools a[data-key="ci/a"]');
    for (const first of ["ci/a", "ci/b", "ci/a"]) {
      await sees(page, "#pools a:first-child", first);
      assert.match((await page.evaluate(() => document.activeElement?.textContent)) ?? "", /^ci\/a/);
    }
  },

  async standby(page) {
    await sees(page, ".notice", "This replica is on standby");
    assert.equal(await page.isVisible("main"), false);
    await shoot(page, "standby");
  },

  async empty(page) {
    await sees(page, ".notice", "There are no pools yet");
    await sees(page, "#node-legend", "48 CPU free");
    await shoot(page, "empty");
  },

  async report(page) {
    await sees(page, "#summary", /Berth\s*ARC \(model\)\s*Jobs completed\s*920/);
    await sees(page, "#verdict", "The cheapest settings that meet a p95 of 1m");
    await sees(page, "pre", "kubectl patch runnerpool linux --type merge");
    await sees(page, "#unmatched", '</td><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>&amp;');
    assert.equal(await page.locator("img, script").count(), 0);
    assert.equal(await page.locator("svg:visible").count(), 6);
    assert.equal(await page.locator(".wide :is(.other, .best, .losing) circle").count(), 17);
    await sees(page, "#sweep", "(best)");
    await sees(page, "section p", "Each point is the peak of");
    const lines = await page.locator("polyline.berth, polyline.arc").all();
    assert.equal(lines.length, 10);
    for (const line of lines) assert.ok(((await line.boundingBox())?.width ?? 0) > 300, "a line spans its chart");

    const stroke = () =>
      page
        .locator("polyline.berth")
        .first()
        .evaluate((line) => getComputedStyle(line).stroke);
    assert.equal(await stroke(), "rgb(47, 111, 214)");
    await shoot(page, "report-light");
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await stroke(), "rgb(79, 142, 240)");
    await shoot(page, "report-dark");
    await page.setViewportSize({ width: 420, height: 800 });
    await fitsTheWindow(page);
    assert.ok(((await page.locator(".narrow text").first().boundingBox())?.height ?? 0) >= 11, "the sweep can be read");
  },
};

async function main() {
  const [name = "", url = ""] = process.argv.slice(2);
  const scenario = scenarios[name];
  assert.ok(scenario, `no scenario named ${name}`);
  const browser = await chromium.launch({
    executablePath: process.env.BERTH_CHROMIUM,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-gpu",
      "--disable-quic",
      "--disable-sync",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--no-proxy-server",
    ],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, colorScheme: "light" });
    /** @type {string[]} */
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("request", (request) => request.url().startsWith(url) || problems.push(`it fetched ${request.url()}`));
    await page.goto(url);
    await scenario(page).catch(async (error) => {
      problems.push(error.stack);
      await shoot(page, `${name}-failed`);
    });
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}

main();
