"""Which raw value means which reason. Case is ignored, and so is the dialect: gateways leak each other's values."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from whystop.stops.codes import is_code
from whystop.stops.markup import marker_search
from whystop.stops.signatures import CODES, Outcome
from whystop.stops.vocabulary import ABNORMAL_REASONS, SEVERITY, Reason

_QUOTES_AND_UNDERSCORES = str.maketrans({"_": " ", **dict.fromkeys("`'\"\\")})


def _by_value(**values_by_reason: str) -> dict[str, Reason]:
    return {value: Reason(reason) for reason, values in values_by_reason.items() for value in values.split()}


STOP_VALUES = _by_value(
    error="""
        error failed timeout abort aborted repetition network_error insufficient_system_resource
        reasoning_deadline_exceeded malformed_response malformed_model_output missing_thought_signature
        schema_enforcement_failed no_image max_regeneration_reached
    """,
    cancelled="cancelled user_cancel client_cancelled turn_detected steered interrupted",
    content_filter="""
        content_filter content_filtered guardrail_intervened sensitive error_toxic safety recitation language
        blocklist prohibited_content spii model_armor escalation pup_limited_disabled image_safety
        image_prohibited_content image_recitation prohibited_input_content image_prohibited_input_content
        input_text_contain_prominent_person_prohibited input_image_celebrity
        input_image_photo_realistic_child_prohibited input_text_ncii_prohibited input_other input_ip_prohibited
        unsafe_prompt_for_image_generation generated_image_safety generated_content_safety generated_audio_safety
        generated_video_safety generated_content_prohibited generated_content_blocklist generated_image_prohibited
        generated_image_celebrity generated_image_prominent_people_detected_by_rewriter
        generated_image_identifiable_people generated_image_minors output_image_ip_prohibited
    """,
    refusal="refusal response_rejected",
    malformed_call="""
        malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use function_call_filter
    """,
    context_limit="model_context_window_exceeded context_length_exceeded model_length error_limit",
    max_tokens="length max_tokens max_output_tokens incomplete budget_exceeded limit",
    unknown="other image_other finish_reason_unspecified max_messages generated_other",
    continuation="continuation requires_continuation server_timeout",
    pause_turn="pause_turn compaction",
    tool_use="tool_calls function_call tool_use tool_call requires_action",
    stop_sequence="stop_sequence stop_criteria_met word",
    end_turn="""
        stop end_turn completed complete eos eos_token endoftext finish turn_complete_reason_unspecified
        need_more_input
    """,
)
STOP_VALUES["nan happened"] = Reason.ERROR  # SGLang's numeric fault


class Table:
    """The built-in tables with a user's additions. The override for "" stands for a missing stop value."""

    def __init__(
        self,
        overrides: Mapping[str, Reason] | None = None,
        error_codes: Mapping[str, Outcome] | None = None,
        error_phrases: Mapping[str, Outcome] | None = None,
        call_markers: Iterable[str] = (),
    ) -> None:
        lowered = {value.lower(): reason for value, reason in (overrides or {}).items()}
        self.stop_values = STOP_VALUES | lowered
        # No override makes a failed or blocked call look normal.
        self.blocks = {value: reason for value, reason in lowered.items() if reason in ABNORMAL_REASONS}
        self.own_codes: dict[str, Outcome] = {value: reason for value, reason in self.blocks.items() if value}
        self.own_codes |= {code.lower(): outcome for code, outcome in (error_codes or {}).items()}
        self.error_codes = CODES | self.own_codes
        self.own_phrases = {as_words(phrase): outcome for phrase, outcome in (error_phrases or {}).items()}
        self._listed = self.stop_values.keys() | self.error_codes.keys()
        self._own_markers = tuple(call_markers)

    @cached_property
    def call_markers(self) -> re.Pattern[bytes]:
        return marker_search(self._own_markers)

    def recordable(self, text: str | None) -> str | None:
        """Every code from the wire passes through here. What may be a message or a key does not come out."""
        return text if text and is_code(text, self._listed) else None

    def reason_for(self, value: str) -> Reason | None:
        """Of a compound value, such as `content_filter: OTHER`, the more severe part decides."""
        value = value.lower()
        if value in self.stop_values or ":" not in value:
            return self.stop_values.get(value)
        parts = [self.stop_values.get(part.strip()) for part in value.split(":", 1)]
        return max(parts, key=lambda reason: SEVERITY[reason or Reason.UNKNOWN])


def as_words(text: str) -> str:
    """The form in which phrases and messages are compared."""
    return " ".join(text.lower().translate(_QUOTES_AND_UNDERSCORES).split())


BUILT_IN = Table()
