import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { groupBy, mapPool, unique } from "../../core/collections.js";
import { describe, withMetadata } from "../../core/objects/object.js";
import { NOT_ASKED } from "../../core/planning/finalize.js";
import { type Entry, isUnchanged } from "../../core/planning/fingerprint.js";
import type { PlanOptions } from "../../core/planning/options.js";
import { creation, predict, skipped } from "../../core/planning/predict.js";
import {
  isWrite,
  type Policy,
  type Subject,
  type WantedStep,
  type WriteStep,
} from "../../core/planning/step.js";
import { definesKind, isNamespace } from "../../core/rules/kinds.js";
import {
  isPolicyDenial,
  lacksNamespace,
  type Need,
  needsOf,
  providedBy,
} from "../../core/rules/prerequisites.js";
import type { StackRecord } from "../../stack/record.js";
import { type Problems, problemWith } from "../problems.js";
import type { Session } from "../session.js";
import { expiredAmong } from "./expired.js";
import { preview, previewCreate, statedFor } from "./preview.js";
import { withPreviousManifests } from "./previous.js";
import { checkCreatable } from "./recreate.js";

export interface Previewing {
  readonly session: Session;
  readonly policy: Policy;
  readonly options: PlanOptions;
  readonly entries: ReadonlyMap<string, Entry>;
  readonly record: StackRecord | undefined;
  /** A namespace that exists, in which to check objects whose own does not. */
  readonly standIn: string;
  readonly problems: Problems;
  /** Called before the first dry-run, if there is one. */
  readonly onAsking: () => void;
}

type Verdict = WantedStep | ApiError;
type Providers = ReadonlyMap<string, readonly { readonly subject: Subject }[]>;

function providersAmong(subjects: readonly Subject[]): Providers {
  const offers = subjects.flatMap((subject) =>
    providedBy(subject.wanted.manifest).map((token) => ({ token, subject })),
  );
  return groupBy(offers, ({ token }) => token);
}

/** The subject's needs that one of the providers meets. */
function needsMet({ wanted }: Subject, providers: Providers): { need: Need; provider: Subject }[] {
  if (providers.size === 0) return [];
  return needsOf(wanted.manifest, wanted.resource).flatMap((need) =>
    (providers.get(need.token) ?? [])
      .filter(({ subject }) => subject.wanted !== wanted)
      .map(({ subject }) => ({ need, provider: subject })),
  );
}

/** A step for each subject, from the record where that is sound and else from the server. Refusals become problems. */
export async function previewAll(given: readonly Subject[], context: Previewing): Promise<WantedStep[]> {
  const subjects = await withPreviousManifests(given, context);
  const { session, policy, options, entries } = context;
  const seen = ({ wanted }: Subject) => entries.get(wanted.key)?.seen;
  const expired = await expiredAmong(subjects, entries, context.record, session);
  const doubted = new Set(
    subjects.filter(
      (each) => !expired.has(each) && (options.refresh || !isUnchanged(each, policy, seen(each))),
    ),
  );
  const shifting = providersAmong([...doubted]);
  const asked = subjects.filter(
    (each) => doubted.has(each) || (each.live && needsMet(each, shifting).some(({ need }) => need.shapes)),
  );

  const missing = new Set(
    subjects
      .filter(({ wanted, live }) => !live && isNamespace(wanted.ref))
      .map(({ wanted }) => wanted.ref.name),
  );
  if (asked.length > 0 && options.dryRun !== "client") context.onAsking();
  let done = 0;
  const verdicts = await mapPool(asked, session.width, async (subject): Promise<[Subject, Verdict]> => {
    if (options.dryRun === "client") return [subject, predict(subject, policy, NOT_ASKED)];
    const homeless = missing.has(subject.wanted.ref.namespace);
    const verdict = await attempt(
      homeless
        ? previewElsewhere(session.client, subject, context)
        : preview(session.client, policy, subject),
    );
    session.progress("checking", ++done, asked.length);
    return [subject, verdict];
  });

  const changing = providersAmong(
    verdicts
      .filter(([, verdict]) => verdict instanceof ApiError || isWrite(verdict))
      .map(([subject]) => subject),
  );
  const bySubject = new Map(verdicts);
  const reported = new Set<string>();
  return subjects.flatMap((subject) => {
    const verdict = bySubject.get(subject);
    return verdict
      ? settle(subject, verdict, needsMet(subject, changing), context, reported)
      : skipped(subject, policy);
  });
}

/** Weighs the server's verdict against what this very plan is going to change. */
function settle(
  subject: Subject,
  verdict: Verdict,
  needs: ReturnType<typeof needsMet>,
  { policy, problems }: Previewing,
  reportedNamespaces: Set<string>,
): WantedStep | [] {
  const refused = verdict instanceof ApiError;
  const bearing = needs.filter(({ need }) =>
    refused ? need.excuses(verdict) : need.decisive && isWrite(verdict),
  );
  if (bearing.length === 0 && refused) {
    const problem = problemWith(verdict, subject);
    const { namespace } = subject.wanted.ref;
    if (!lacksNamespace(verdict)) problems.add("server", [problem]);
    else if (!reportedNamespaces.has(namespace)) {
      reportedNamespaces.add(namespace);
      problems.add("server", [
        { ...problem, message: `${problem.message}. Create it, or add it to the input.` },
      ]);
    }
    return [];
  }
  const relevant =
    bearing.length > 0
      ? needs.filter((each) => bearing.includes(each) || each.need.decisive)
      : needs.filter(({ need }) => need.shapes);
  const keys = unique(relevant.map(({ provider }) => provider.wanted.key));
  const names = unique(
    bearing.map(({ provider: { wanted } }) =>
      definesKind(wanted.manifest) ? "its CRD" : describe(wanted.ref),
    ),
  );
  const unverified = `needs ${names.join(" and ")} first`;
  const step = refused ? predict(subject, policy, unverified) : verdict;
  if (keys.length === 0) return step;
  return isWrite(step) && bearing.length > 0
    ? { ...step, needs: keys, unverified: step.unverified ?? unverified }
    : { ...step, needs: keys };
}

/** In a namespace that does not exist the server says only that, so the object is checked in one that does. */
async function previewElsewhere(
  client: Client,
  subject: Subject,
  { policy, standIn }: Previewing,
): Promise<WriteStep> {
  const step = creation(subject, await statedFor(client, policy, subject, standIn));
  const body = withMetadata(step.write.body, { namespace: standIn });
  // The stand-in's warnings would be about its own rules.
  const quiet = client.quiet();
  const answer = await attempt(previewCreate(quiet, policy, { ...step, write: { ...step.write, body } }));
  if (!(answer instanceof ApiError)) {
    const after = withMetadata(answer.after, { namespace: subject.wanted.ref.namespace });
    return { ...step, write: { ...step.write, method: answer.write.method }, after };
  }
  if (answer.status !== 409 || isPolicyDenial(answer)) throw answer;
  await checkCreatable(
    quiet,
    subject,
    body,
    await client.get({ resource: subject.wanted.resource, namespace: standIn, name: body.metadata.name }),
  );
  return step;
}
